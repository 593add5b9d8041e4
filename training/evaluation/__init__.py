"""Measures of a player: exam, census, values, certificates, habits, arena and the ladder's report.

Each takes a player or its SPEC. All but matches and ratings need the solver, which they build.
"""

from gobblers.training.evaluation.arena import Match as Match
from gobblers.training.evaluation.arena import Tournament as Tournament
from gobblers.training.evaluation.arena import match as match
from gobblers.training.evaluation.arena import round_robin as round_robin
from gobblers.training.evaluation.calibration import calibrate as calibrate
from gobblers.training.evaluation.censuses import census as census
from gobblers.training.evaluation.censuses import census_positions as census_positions
from gobblers.training.evaluation.certificates import Certificate as Certificate
from gobblers.training.evaluation.certificates import certificate as certificate
from gobblers.training.evaluation.certificates import opening_certificates as opening_certificates
from gobblers.training.evaluation.datasets import dataset as dataset
from gobblers.training.evaluation.exams import exam as exam
from gobblers.training.evaluation.exams import exam_positions as exam_positions
from gobblers.training.evaluation.mistakes import ExamResult as ExamResult
from gobblers.training.evaluation.mistakes import Mistake as Mistake
from gobblers.training.evaluation.move_habits import habits as habits
from gobblers.training.evaluation.people_reports import PeopleReport as PeopleReport
from gobblers.training.evaluation.people_reports import people_report as people_report
from gobblers.training.evaluation.stand_in import StandIn as StandIn
from gobblers.training.evaluation.stand_in import fit_stand_in as fit_stand_in
from gobblers.training.evaluation.statistics import Mean as Mean
from gobblers.training.evaluation.statistics import Rate as Rate
from gobblers.training.evaluation.statistics import Rating as Rating
from gobblers.training.evaluation.tier_rating import LadderRating as LadderRating
from gobblers.training.evaluation.tier_rating import ladder_rating as ladder_rating
from gobblers.training.evaluation.tier_report import LadderReport as LadderReport
from gobblers.training.evaluation.tier_report import ladder_report as ladder_report
from gobblers.training.evaluation.values import ValueErrors as ValueErrors
from gobblers.training.evaluation.values import value_errors as value_errors
