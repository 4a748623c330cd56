KEY = "s3cret-key"
ORIGIN = "https://app.example"


def test_only_health_and_the_static_pages_are_open(serve, problem):
    server = serve(api_key=KEY)
    paths = server.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods if path != "/health"]
    for method, path in [*routes, ("POST", "/page/peer"), ("POST", "/page/original")]:
        response = server.client.request(method, path + "?bad=option")
        problem(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"
    for path in "/health", "/", "/docs", "/static/page.js":
        assert server.get(path).status_code == 200


def test_only_the_exact_key_is_accepted(serve):
    server = serve(api_key=KEY)

    def status(authorization):
        return server.get("/v1/models", headers={"Authorization": authorization}).status_code

    assert status(f"Bearer {KEY}") == status(f"bearer {KEY}") == 200
    for wrong in KEY, "Bearer", f"Basic {KEY}", f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", b"Bearer \xe9\xff":
        assert status(wrong) == 401


def test_the_key_is_checked_before_the_body_is_read(serve):
    server = serve(api_key=KEY)
    headers = "Content-Type: multipart/form-data; boundary=b\r\nExpect: 100-continue\r\n"
    assert server.begin("/v1/compress", length=10**9, headers=headers).recv(12) == b"HTTP/1.1 401"


def test_cors_is_off_by_default(server):
    assert "access-control-allow-origin" not in server.get("/health", headers={"Origin": ORIGIN}).headers


def test_a_listed_origin_may_send_its_key_and_read_errors(serve):
    server = serve(api_key=KEY, cors_origins=f"https://other.example, {ORIGIN}/")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert server.client.options("/v1/compress", headers={"Origin": ORIGIN, **asking}).status_code == 200
    refused = server.post("/v1/compress", headers={"Origin": ORIGIN})
    assert refused.headers["access-control-allow-origin"] == ORIGIN
    assert "Isthmus-Width" in refused.headers["access-control-expose-headers"]
    stranger = server.get("/health", headers={"Origin": "https://stranger.example"})
    assert "access-control-allow-origin" not in stranger.headers


def test_the_page_can_be_turned_off(serve, problem):
    server = serve(page=False)
    for path in "/", "/docs", "/static/page.js", "/page/peer":
        problem(server.get(path), 404)
