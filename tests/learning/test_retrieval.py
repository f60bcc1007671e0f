import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import retrieval
from runs.learning.matching import best_match
from runs.learning.patterns import keep
from runs.learning.situation import SIGNATURE_LENGTH, Situation, signature_of, words_of
from runs.learning.statistics import difference, wilson


def test_recurring_failures_find_their_pattern_and_unrelated_ones_none(idle, django_assert_num_queries):
    retrieval.learn(idle)
    retrieval.crowd(idle, 1000)
    for total, wrong in retrieval.accuracy(idle.project, "retrieval.txt").values():
        assert len(wrong) <= total / 10, wrong
    with django_assert_num_queries(2):
        assert best_match(idle.project_id, next(retrieval.labelled())[1]).lesson == "decimal"


def test_a_goal_with_no_failure_finds_a_lesson_by_its_words(idle):
    pattern = keep(idle, Situation(words=words_of("Add CSV export of invoices")), "", kind="warning", lesson="Quote.")
    assert best_match(idle.project_id, Situation(words=words_of("Export the refunds as CSV"))) == pattern
    assert best_match(idle.project_id, Situation(words=words_of("Add a dark theme for invoices"))) is None


def test_a_signature_leaves_out_what_differs_each_time():
    one, other = (f"OSError: <Job at 0x7f{n}a> lost /tmp/run-{n}/a.txt after {n}.5 s" for n in (1, 22))
    assert signature_of(one, "OSError") == signature_of(other, "OSError") == "<Job at N> lost PATH after N s"


@given(st.text(), st.text(max_size=10))
def test_any_message_gives_a_short_signature_of_one_line(message, error):
    signature = signature_of(message, error)
    assert len(signature) <= SIGNATURE_LENGTH and "\n" not in signature


def test_intervals_are_those_of_newcombe_s_worked_examples():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert difference((56, 70), (48, 80)) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
