import csv
import io
from dataclasses import replace

import pytest

import voice_detect as vd

CALL = [
    (1, 5, "A"),
    (3, 3.5, "B"),  # a backchannel
    (6, 10, "A"),  # the same turn, after a pause
    (10.5, 14, "B"),  # answers after 0.5 s
    (13, 18, "A"),  # interrupts
    (19.5, 20, "B"),  # answers after 1.5 s
    (19.9, 22, "A"),  # answers 0.1 s early
    (25, 26, "A"),  # a new turn, after a long silence
    (26.2, 28, "B"),  # answers after 0.2 s
    (27.5, 28.2, "A"),  # too short to interrupt
]


def summary(result, **options):
    return list(csv.DictReader(io.StringIO(vd.render(result, "summary", **options))))


@pytest.mark.parametrize("options", [{}, {"exclusive": True}, {"min_gap": 5}])
def test_a_call_with_known_answers(make_result, options):
    rows = summary(make_result(*CALL, duration=30), **options)
    assert {column: [row[column] for row in rows] for column in rows[0]} == {
        "file": ["call.wav"] * 2,
        "speaker": ["A", "B"],
        "channel": ["", ""],
        "talk_time": ["16.800", "6.300"],
        "talk_share": ["0.727", "0.273"],
        "turns": ["5", "4"],
        "longest_monologue": ["9.000", "3.500"],
        "overlap": ["2.100", "2.100"],
        "interruptions": ["1", "0"],
        "median_response_time": ["-0.100", "0.500"],
        "silence": ["9.000"] * 2,
        "duration": ["30.000"] * 2,
    }


def test_time_among_three_voices_counts_once(make_result):
    rows = summary(make_result((0, 10, "A"), (2, 6, "B"), (4, 8, "C")))
    assert [(row["overlap"], row["interruptions"]) for row in rows] == [
        ("6.000", "0"),
        ("4.000", "0"),
        ("4.000", "0"),
    ]


def test_what_is_unknown_is_empty(make_result):
    [row] = summary(make_result(duration=7))
    assert (row["speaker"], row["talk_time"], row["silence"]) == ("", "", "7.000")
    result = replace(make_result((0, 1, "A")), speakers={"A": vd.Speaker("A", 1, channel=0)})
    [row] = summary(replace(result, overlap_removed=True))
    assert row["channel"] == "0"
    assert row["overlap"] == row["interruptions"] == row["median_response_time"] == ""
