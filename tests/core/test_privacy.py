from itertools import combinations

from wherewalk.core.privacy import PERSONAL, PUBLIC, Privacy

WEAKEST_FIRST = [
    PERSONAL,
    PERSONAL.summarised(),
    Privacy("pooled", 5),
    Privacy("pooled", 10),
    Privacy("differential", epsilon=1),
    PUBLIC,
]


def test_a_mix_carries_the_weaker_label():
    for weak, strong in combinations(WEAKEST_FIRST, 2):
        assert weak.mixed_with(strong) == strong.mixed_with(weak) == weak


def test_budgets_add_up():
    assert Privacy("differential", epsilon=1).mixed_with(Privacy("differential", epsilon=2)).epsilon == 3


def test_a_label_survives_a_file():
    assert [Privacy(**label.to_dict()) for label in WEAKEST_FIRST] == WEAKEST_FIRST
