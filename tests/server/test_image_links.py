"""Signed links, and the list of allowed sizes."""

import hmac

import pytest

KEY = "a-signing-key"
STORED = {"Accept": "image/x-isthmus"}


@pytest.fixture(scope="module")
def root(tmp_path_factory, isth):
    root = tmp_path_factory.mktemp("links")
    for name in "写真 1.isth", "other.isth":
        (root / name).write_bytes(isth)
    return root


def signed(query, path="写真 1.png"):
    signature = hmac.digest(KEY.encode(), f"{path}?{query}".encode(), "sha256").hex()
    return f"/v1/images/{path}?{query}&sig={signature}"


def test_a_signature_covers_the_path_and_every_option_but_not_what_others_add(serve, root, problem):
    server, link = serve(root=root, signing_key=KEY), signed("height=20&width=30")
    reordered = link.replace("height=20&width=30", "width=30&height=20")
    for good in link, reordered, f"{link}&fbclid=x&v=2", signed(""):
        assert server.get(good).status_code == 200
    for bad in (
        link.replace("width=30", "width=31"),
        link.replace("height=20&", ""),
        link.replace("写真 1.png", "other.png"),
        link.replace("写真 1.png", "missing.png"),
        f"{link}&quality=1",
        f"{link}é",
        link.partition("&sig")[0],
    ):
        assert "sign" in problem(server.get(bad), 403)


def test_only_listed_sizes_are_rendered_unless_the_link_is_signed(serve, root, problem):
    server = serve(root=root, image_sizes="30, x20 16x16", signing_key=KEY)
    for query in "width=30", "height=20", "width=16&height=16&fit=cover&gravity=north", "width=30&dpr=1.5":
        assert server.get(f"/v1/images/other?{query}").status_code == 200
    for query, cause in [
        ("", "full is not one of 30, x20, 16x16"),
        ("width=31", "31 is not"),
        ("width=30&height=20", "30x20 is not"),
        ("width=30&dpr=1.01", "dpr"),
        ("width=30&quality=50", "quality"),
    ]:
        assert cause in problem(server.get(f"/v1/images/other?{query}"), 403)
    assert server.get(signed("quality=50&width=31")).status_code == 200
    assert serve(root=root, image_sizes="full").get("/v1/images/other").status_code == 200


def test_a_link_to_a_small_size_does_not_unlock_the_stored_file(serve, root, problem):
    server = serve(root=root, image_sizes="30")
    problem(server.get("/v1/images/other?width=30", headers=STORED), 406)
    problem(server.get("/v1/images/other.isth"), 403)
    assert server.get("/v1/images/other.isth?width=30").headers["isthmus-width"] == "30"
