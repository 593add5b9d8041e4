import numpy as np
import pytest
import safetensors.numpy

from gobblers.support.tensor_files import read_tensors, write_tensors

TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "uint64", "float16", "float32"]


@pytest.mark.parametrize("shape", [(), (0, 3), (3,), (5, 3)])
def test_the_safetensors_library_reads_every_type_and_shape_that_we_write(tmp_path, shape):
    rng = np.random.default_rng(0)
    tensors = {f"é {name}": rng.integers(0, 9, shape).astype(name).T for name in TYPES}
    write_tensors(tmp_path / "file", "test", 1, {"said": 'a "word"'}, tensors)

    header, ours = read_tensors(tmp_path / "file", "test", 1)
    assert header == {"version": 1, "said": 'a "word"'}
    for read in (ours, safetensors.numpy.load_file(tmp_path / "file")):
        assert read.keys() == tensors.keys()
        for name, array in tensors.items():
            np.testing.assert_array_equal(read[name], array, strict=True)
