"""A chat completions server on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789"


def build_response(text, finish_reason="stop", prompt_tokens=10, **choice):
    message = {"role": "assistant", "content": text}
    choices = [{"index": 0, "message": message, "finish_reason": finish_reason, **choice}]
    return 200, {"choices": choices, "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 2}}


def build_error(status, message="failed"):
    return status, {"error": {"message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (response := self.server.respond(request)):
            return  # drops the connection
        status, body = response
        if status == 200:
            self.server.billed_prompts.append(request["messages"][0]["content"])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def run_mock_server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.billed_prompts, mock.respond = [], lambda _: build_response("Yes.")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{mock.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()
