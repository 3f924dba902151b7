import pytest

from wherewalk.core.errors import InputError
from wherewalk.core.units import metres, seconds, show_length


@pytest.mark.parametrize(
    ("value", "length_m"), [(250, 250), ("250", 250), (" 1.5 KM ", 1500), ("1e3m", 1000), ("100ft", 30.48)]
)
def test_lengths(value, length_m):
    assert metres(value, "--cell") == pytest.approx(length_m)


@pytest.mark.parametrize("value", ["", "1,5km", "-3m", 0, "5h", float("nan"), "1e999", None])
def test_what_is_no_length(value):
    with pytest.raises(InputError, match="--cell"):
        metres(value, "--cell")


def test_m_is_not_guessed_to_be_minutes_and_zero_needs_leave():
    assert seconds(0, "--pause", zero=True) == 0
    with pytest.raises(InputError, match="min"):
        seconds("5m", "--pause")


def test_lengths_are_shown_without_exponents():
    assert [show_length(length_m) for length_m in (999.7, 1_234_000)] == ["1 km", "1230 km"]
