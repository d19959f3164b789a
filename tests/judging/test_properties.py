"""`python -m benchmarks.properties` runs thousands of each."""

import pytest

from tests.judging import histories, promise


def test_no_movement_goes_untold_whatever_else_happens():
    promise.check(scenarios=80)


@pytest.mark.parametrize("seed", [*range(25), 28, 29, 231, 1052, 1107, 1209, 1606])
def test_a_mended_record_is_judged_as_the_clean_one_however_it_arrived(seed):
    histories.check(seed)


@pytest.mark.parametrize("seed", [*range(8), 756])
def test_so_is_one_whose_stations_are_judged_against_each_other(seed):
    histories.check(seed, whole_line=True)
