"""The best streak on a ladder."""

import filelock

from gobblers._play.stored import StoredFile, count_in


class BestStreak:
    """One ladder's record, shared by every game of this user."""

    def __init__(self, ladder: str = "default") -> None:
        """`ladder` is its `ladder_key`."""
        name = "best-streak.json" if ladder == "default" else f"best-streak-{ladder}.json"
        self._file = StoredFile(name, "best")
        self.take_notices = self._file.take_notices
        self.value = 0
        with self._file.noting_failure():
            self.value = self._stored()

    def _stored(self) -> int:
        return self._file.read(lambda stored: count_in(stored, "best")) or 0

    def record(self, streak: int) -> bool:
        """Note a streak, and return whether it is a new best."""
        if streak <= self.value:
            return False
        self.value = streak
        with self._file.noting_failure():
            self._file.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._file.path.with_suffix(".lock"), timeout=5):
                self.value = max(streak, self._stored())  # another game may have saved meanwhile
                self._file.write({"best": self.value})
        return self.value == streak
