"""ModelScope's two sites, and a file that several hubs hold."""

import pytest

from voice_detect.store import locate
from voice_detect.store.catalog import CATALOG

MISHAPS = {
    "absent": lambda request: request.reply(404),
    "busy": lambda request: request.reply(503),
    "hangs up": lambda request: None,
    "another file": lambda request: request.reply(200, b"<html>Please log in</html>"),
}


def test_modelscopes_slice_with_status_200_is_appended(modelscope, checkpoint):
    chinese, international = modelscope
    chinese.script = [lambda request: request.reply(200, checkpoint[:70_000], length=10**6)]
    assert locate("mirrored").is_file()
    assert [request.headers["Range"] for request in chinese.requests] == [None, "bytes=70000-"]
    assert international.requests == []


@pytest.mark.parametrize("mishap", MISHAPS)
def test_one_failure_leads_to_the_next_address(modelscope, hub, mishap):
    for site in modelscope:
        site.usual = MISHAPS[mishap]
    assert locate("mirrored").is_file()
    assert [len(site.requests) for site in modelscope] == [1, 1]
    assert hub.requests[0].path == "/org/open/resolve/v1/sub/tiny.pt"


def test_a_part_of_a_wrong_file_does_not_spoil_the_next_sites(modelscope, hub):
    modelscope[0].usual = lambda request: request.reply(200, b"<html>", length=100)
    assert locate("mirrored").is_file()
    assert (len(modelscope[1].requests), hub.requests) == (1, [])


def test_the_error_gives_each_addresss_cause(modelscope, hub, failure):
    modelscope[0].usual, modelscope[1].usual = MISHAPS["busy"], MISHAPS["another file"]
    hub.usual = MISHAPS["absent"]
    message = failure("mirrored")
    assert all(cause in message for cause in ("HTTP 503", "pinned SHA-256", "HTTP 404"))
    assert [len(server.requests) for server in (*modelscope, hub)] == [6, 1, 1]


def test_another_file_of_the_model_is_no_mirror(modelscope, hub, failure):
    for site in modelscope:
        site.usual = MISHAPS["absent"]
    assert "HTTP 404" in failure("unmirrored") and hub.requests == []


@pytest.mark.parametrize("form", ["https://{}", "{}/"])
def test_modelscope_endpoint_replaces_both_sites(modelscope, monkeypatch, form):
    chinese, chosen = modelscope
    monkeypatch.setenv("MODELSCOPE_ENDPOINT", form.format(chosen.url.removeprefix("https://")))
    assert locate("mirrored").is_file()
    assert (len(chinese.requests), len(chosen.requests)) == (0, 1)


@pytest.mark.parametrize("endpoint", ["https://127.0.0.1:port", "htps://127.0.0.1"])
def test_a_malformed_endpoint_is_named(modelscope, hub, monkeypatch, failure, endpoint):
    monkeypatch.setenv("MODELSCOPE_ENDPOINT", endpoint)
    hub.usual = MISHAPS["absent"]
    assert "MODELSCOPE_ENDPOINT is no web address" in failure("mirrored")


def test_a_hugging_face_token_is_not_sent_to_modelscope(modelscope):
    locate("mirrored", token="hf_secret_good")
    assert modelscope[0].requests[0].headers["Authorization"] is None


def test_the_catalogs_addresses(monkeypatch):
    monkeypatch.delenv("MODELSCOPE_ENDPOINT", raising=False)
    sources = CATALOG["campplus-zh"].sources
    chinese, international, mirror = (url for source in sources for url in source.urls)
    assert chinese.startswith("https://modelscope.cn/api/v1/models/iic/speech_campplus_sv_zh-cn")
    assert international == chinese.replace("modelscope.cn", "www.modelscope.ai")
    revision = "e4b6ede7ce16997aff4ae69fbca1f0175e2afede"
    assert mirror.endswith(f"/funasr/campplus/resolve/{revision}/campplus_cn_common.bin")
    assert sources[0].sha256 == sources[1].sha256
