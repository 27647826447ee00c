import logging
import os
import pickle
import subprocess
import sys
import threading

import httpx2
import pytest
from huggingface_hub import constants

import voice_detect as vd
from voice_detect.store import download, locate
from voice_detect.store.catalog import CATALOG

pytestmark = pytest.mark.usefixtures("hub")


def test_first_use_downloads_and_later_uses_do_not(hub, cdn, stored):
    path = locate("tiny")
    assert hub.requests[0].path == "/org/open/resolve/v1/sub/tiny.pt"
    assert path.read_bytes().startswith(b"GGUF")
    assert locate("tiny") == locate(path) == vd.pull_models("tiny")[0].path == path
    assert (len(hub.requests), len(cdn.requests)) == (2, 1)
    assert stored() == ["tiny.gguf"]


def test_a_bare_pull_gets_only_the_default_models(stored):
    vd.pull_models()
    assert stored() == ["campplus.gguf", "segmentation.gguf"]


def test_a_wrong_hash_never_replaces_a_good_file(cdn, checkpoint, stored, failure):
    good = locate("tiny").read_bytes()
    cdn.usual = lambda request: request.reply(200, checkpoint[:-1] + b"!")
    assert "does not match its pinned SHA-256" in failure(force=True)
    assert locate("tiny").read_bytes() == good
    assert stored() == ["tiny.gguf"]


def test_an_endless_body_is_cut_off_at_the_pinned_size(cdn, checkpoint, stored, failure):
    def endless(request):
        request.send_response(200)
        request.end_headers()
        while not cdn.stopping.is_set():
            request.wfile.write(bytes(1 << 16))

    cdn.usual = endless
    assert f"more than {len(checkpoint):,} bytes" in failure()
    assert stored() == []


@pytest.mark.parametrize("status", [429, 500, 503])
def test_transient_statuses_are_retried(hub, status):
    hub.script = [lambda request: request.reply(status, Retry_After=0), lambda request: None]
    assert locate("tiny").is_file()
    assert len(hub.requests) == 4


@pytest.mark.parametrize(
    ("status", "headers", "attempts"), [(503, {}, 6), (404, {}, 1), (429, {"Retry_After": 600}, 1)]
)
def test_retries_are_bounded(hub, status, headers, attempts, failure):
    hub.usual = lambda request: request.reply(status, **headers)
    assert f"HTTP {status}" in failure()
    assert len(hub.requests) == attempts


def test_a_broken_download_resumes(cdn, checkpoint):
    cdn.script = [lambda request: request.reply(200, checkpoint[:1000], length=len(checkpoint))]
    assert locate("tiny").is_file()
    assert cdn.requests[1].headers["Range"] == "bytes=1000-"


def test_a_server_without_ranges_starts_again(cdn, checkpoint):
    cdn.script = [
        lambda request: request.reply(200, checkpoint[:1000], length=len(checkpoint)),
        lambda request: request.reply(200, checkpoint),
    ]
    assert locate("tiny").is_file()


@pytest.mark.parametrize(
    "misstep",
    [
        lambda request, file: request.reply(200, file[1000:]),
        lambda request, file: request.reply(206, file[5:], Content_Range="bytes 5-9/10"),
        lambda request, file: request.reply(416),
    ],
    ids=["unmarked slice", "another slice", "no such range"],
)
def test_a_resumption_that_goes_wrong_starts_again(cdn, checkpoint, misstep):
    cdn.script = [
        lambda request: request.reply(200, checkpoint[:1000], length=len(checkpoint)),
        lambda request: misstep(request, checkpoint),
    ]
    assert locate("tiny").is_file()
    assert [request.headers["Range"] for request in cdn.requests] == [None, "bytes=1000-", None]


@pytest.mark.parametrize(("gain", "succeeds"), [(download.MIN_GAIN, True), (1, False)])
def test_only_a_real_gain_earns_more_retries(cdn, checkpoint, failure, monkeypatch, gain, succeeds):
    monkeypatch.setattr(download, "RETRY_WAITS", (0,))

    def piece(request):
        start = (len(cdn.requests) - 1) * gain
        part = f"bytes {start}-{len(checkpoint) - 1}/{len(checkpoint)}"
        rest = checkpoint[start:]
        request.reply(206, rest[:gain], length=len(rest), Content_Range=part)

    cdn.usual = piece
    assert locate("tiny").is_file() if succeeds else "broke off" in failure()
    assert len(cdn.requests) > 2 if succeeds else len(cdn.requests) == 2


def test_an_unreachable_hub_says_how_to_add_the_file_by_hand(hub, failure):
    hub.usual = lambda request: None  # hangs up
    message = failure()
    assert f"get tiny.pt from {hub.url}/org/open/resolve/v1/sub/tiny.pt" in message
    assert "`voice-detect models add tiny.pt`" in message


def test_a_silent_hub_is_asked_again_and_the_wait_is_shown(hub, monkeypatch, caplog):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    monkeypatch.setattr(download, "QUIET_SECONDS", 0.1)
    hub.script = [lambda request: hub.stopping.wait()]
    assert locate("tiny").is_file()
    assert caplog.messages[:2] == [
        "tiny: waiting for 127.0.0.1",
        "tiny: 127.0.0.1 did not answer in time; retry 1 of 5 follows",
    ]


@pytest.mark.parametrize(
    ("name", "settings", "connect", "answer"),
    [
        ("tiny", {}, 10, 60),
        ("mirrored", {}, 10, 60),
        ("mirrored", {"HF_HUB_DOWNLOAD_TIMEOUT": "90"}, 90, 90),
        ("mirrored", {"MODELSCOPE_API_CONNECT_TIMEOUT": "30"}, 30, 60),
        ("mirrored", {"MODELSCOPE_DOWNLOAD_TIMEOUT": "200"}, 10, 200),
        ("tiny", {"MODELSCOPE_DOWNLOAD_TIMEOUT": "200"}, 10, 60),
    ],
)
def test_the_time_limits_are_the_users(name, settings, connect, answer, modelscope, monkeypatch):
    limits, send = [], httpx2.Client.send

    def record(client, request, **options):
        limits.append(request.extensions["timeout"])
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.Client, "send", record)
    for setting in settings.items():
        monkeypatch.setenv(*setting)
    locate(name)
    assert {(limit["connect"], limit["read"]) for limit in limits} == {(connect, answer)}


def test_a_model_for_another_task_is_refused_before_its_download(hub):
    with pytest.raises(vd.ModelError, match="arrays: this plda model is not a speaker encoder"):
        vd.Encoder("arrays")
    assert hub.requests == []


def test_a_damaged_stored_model_says_how_to_replace_it(hub):
    [model] = vd.pull_models("tiny")
    model.path.write_bytes(model.path.read_bytes()[:-100])
    with pytest.raises(vd.ModelError, match=r"tiny\.gguf: .*models remove tiny"):
        vd.Encoder("tiny")


def test_a_long_token_is_not_taken_for_a_file_name(hub):
    with pytest.raises(vd.DownloadError, match="rejected the token") as caught:
        vd.embed(b"", model="gated", token="hf_secret" + "x" * 400)
    assert "secret" not in str(caught.value)


def test_offline_mode_makes_no_request(hub, monkeypatch, failure):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in failure()
    assert hub.requests == []


def test_redirects_stay_on_https(hub, cdn, failure):
    plain = cdn.url.replace("https", "http")
    hub.usual = lambda request: request.reply(302, Location=f"{plain}/blob?secret")
    assert "not HTTPS" in failure()


def test_redirects_are_bounded(hub, failure):
    hub.usual = lambda request: request.reply(302, Location="/again?secret")
    assert "redirected more than 5 times" in failure()
    assert len(hub.requests) == 6


def test_a_malformed_redirect_is_not_repeated_in_the_message(hub, failure):
    hub.usual = lambda request: request.reply(302, Location="https://127.0.0.1:secret/")
    assert "models add" in failure()


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (None, "no token is set"),
        ("hf_secret_revoked", "rejected the token"),
        ("hf_secret_outsider", "has not accepted its conditions"),
        ("hf_secret\nX: y", "characters that no token has"),
    ],
)
def test_each_way_to_be_locked_out_has_its_own_error(token, cause, failure):
    assert cause in failure("gated", token=token)


def test_an_expired_signature_is_not_blamed_on_the_token(cdn, failure):
    cdn.usual = lambda request: request.reply(403)
    assert "answered HTTP 403" in failure("gated", token="hf_secret_good")


@pytest.mark.parametrize("way", ["argument", "environment", "login"])
def test_the_token_reaches_the_hub_alone(way, hub, cdn, store, monkeypatch, tmp_path, caplog):
    token = "hf_secret_good"
    if way == "environment":
        monkeypatch.setenv("HF_TOKEN", token)
    if way == "login":
        (tmp_path / "token").write_text(f"{token}\n")
    with caplog.at_level(logging.DEBUG):
        locate("gated", token=token if way == "argument" else None)
    assert [request.headers["Authorization"] for request in hub.requests] == [f"Bearer {token}"] * 2
    assert "secret" not in str(cdn.requests[0].headers)
    assert "secret" not in caplog.text
    assert not any(b"secret" in path.read_bytes() for path in store.rglob("*") if path.is_file())


def test_a_stale_saved_token_breaks_no_open_download(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret_revoked")
    assert locate("tiny").is_file()
    assert hub.requests[0].headers["Authorization"] is None


def test_a_mirrors_password_stays_out_of_messages(hub, monkeypatch, failure):
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace("//", "//me:secret@")
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    hub.usual = lambda request: request.reply(404)
    assert hub.url in failure()


def test_the_non_commercial_licence_is_shown():
    with pytest.warns(vd.VoiceDetectWarning, match="CC-BY-NC-SA-4.0"):
        locate("restricted")


def test_an_unpinned_download_says_so_and_must_still_convert(cdn, stored):
    cdn.script = [lambda request: request.reply(200, b"<html>secret-body</html>")]
    with pytest.raises(vd.ModelError, match=r"unpinned: tagged\.pt: it is not a torch"):
        locate("unpinned")
    assert stored() == []
    with pytest.warns(vd.VoiceDetectWarning, match="not pinned by hash"):
        locate("unpinned")


def pulling():
    """Another process, which pulls the tiny model."""
    code = (
        "import os, pickle; from voice_detect import store;"
        "store.CATALOG['tiny'] = pickle.loads(bytes.fromhex(os.environ['ENTRY']));"
        "store.locate('tiny')"
    )
    environment = os.environ | {"ENTRY": pickle.dumps(CATALOG["tiny"]).hex()}
    return subprocess.Popen([sys.executable, "-c", code], env=environment)


def test_a_killed_download_leaves_a_sound_store_to_those_who_wait(cdn, checkpoint, stored):
    started = threading.Event()

    def stall(request):
        request.reply(200, checkpoint[:100_000], length=len(checkpoint))
        started.set()
        cdn.stopping.wait()

    cdn.script = [stall]
    victim = pulling()
    try:
        assert started.wait(120)
        others = [pulling() for _ in range(2)]
        assert stored() == ["download-0"]
    finally:
        victim.kill()
        victim.wait()
    assert [process.wait(120) for process in others] == [0, 0]
    assert len(cdn.requests) == 2  # the killed one, and one for all the others
    assert stored() == ["tiny.gguf"]
    shared = locate("tiny").read_bytes()
    assert vd.pull_models("tiny", force=True)[0].path.read_bytes() == shared
