import itertools

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.evaluation.dataset import Dataset, match_names
from voice_detect.evaluation.trials import draw_trials, read_trials

EXPECTED = [("é/a.wav", "é/b.wav", True), ("é/a.wav", "x/c.wav", False)]


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "trials.txt").write_bytes(text.encode(encoding))
    names, trials = read_trials(path)
    rows = zip(trials.left, trials.right, trials.same, strict=True)
    return [(names[a], names[b], same) for a, b, same in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "1 é/a.wav é/b.wav\n0 é/a.wav x/c.wav\n",
        "é/a.wav é/b.wav target\r\n\r\né/a.wav\tx/c.wav   NonTarget",
        "label;enroll;test\r1;é/a.wav;é/b.wav\r;;\r0;é/a.wav;x/c.wav\r",
        'enroll,test,target\n"é/a.wav","é/b.wav",TRUE\né/a.wav, x/c.wav ,FALSE,\n',
        "enroll test target\né/a.wav é/b.wav target\né/a.wav x/c.wav nontarget\n",
        "note,Label,enroll,test,by\nhard,1,é/a.wav,é/b.wav,me\neasy,0,é/a.wav,x/c.wav,\n",
        "# made by hand\né/a.wav\té/b.wav\t1\né/a.wav\tx/c.wav\t0\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == EXPECTED


def test_a_title_is_skipped_but_not_in_silence(tmp_path):
    with pytest.warns(vd.VoiceDetectWarning, match="line 1: not a trial"):
        assert read(tmp_path, "My trials\n1 é/a.wav é/b.wav\n0 é/a.wav x/c.wav") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a b targt\na c target\na d nontarget", "line 1: 'targt' is not a label"),
        ("1 z.wav\n1 a.wav b.wav\n0 a.wav c.wav", "line 1: 2 fields"),
        ("1 a b\n\n2 a c\n0 a d", "line 3: '2' is not a label"),
        ("1,a,b\n#N/A,a,c\n0,a,d", "line 2: '#N/A' is not a label"),
        ("1 a b\n0 my a.wav c", "line 2: 4 fields"),
        ("1,a,b\n0,,c\n0,a,d", "line 2: a field is empty"),
        ("1 0 1\n0 1 0", "more than one column"),
        ("1 a b\n1 a c", "both same-speaker and different"),
        ("\n", "holds no trials"),
    ],
)
def test_bad_lists_are_refused_with_line_and_cause(tmp_path, text, cause):
    with pytest.raises(vd.InputError, match=rf"trials\.txt.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("seed", range(5))
def test_drawn_trials_are_distinct_balanced_and_reach_every_pair(seed):
    speakers = np.random.default_rng(seed).integers(-1, 5, 40)

    def pairs(trials):
        assert (trials.same == (speakers[trials.left] == speakers[trials.right])).all()
        return sorted(map(sorted, zip(trials.left, trials.right, strict=True)))

    every = list(map(list, itertools.combinations(np.flatnonzero(speakers >= 0), 2)))
    assert pairs(draw_trials(speakers, 10_000, seed, balanced=False)) == every
    assert draw_trials(speakers, 10_000, seed).same.mean() == 0.5
    some = pairs(draw_trials(speakers, 20, seed))
    assert len(set(map(tuple, some))) == 40
    assert some == pairs(draw_trials(speakers, 20, seed)) != pairs(draw_trials(speakers, 20, 99))


def test_names_are_found_by_the_end_of_their_path():
    known = ["/data/id1/x/1.wav", "/data/id2/x/1.wav", "/data/id2/only.flac", "bare"]
    wanted = ["id2/x/1.wav", "id1-x-1", "only", ".\\id1\\x\\1.wav", "bare.wav", "d1/x/1.wav"]
    assert match_names(wanted, known, "v") == [1, 0, 2, 0, 3, None]
    assert match_names(["e\u0301.wav"], ["x/é.wav"], "v") == [0]
    with pytest.raises(vd.InputError, match=r"x/1\.wav could be"):
        match_names(["x/1.wav"], known, "v")


def test_a_lists_speakers_come_from_folders_unless_its_trials_disagree(tmp_path):
    def speakers(text):
        (path := tmp_path / "list").write_text(text)
        return Dataset.open(path).speakers.tolist()

    assert speakers("1 a/1 a/2\n0 a/3 b/1") == [0, 0, 0, 1]
    assert speakers("1 enrol/1 test/2\n0 enrol/1 test/3") == [0, 0, 1]
