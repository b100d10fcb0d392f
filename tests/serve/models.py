"""A simulated model server, whose replies follow from the prompt."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONFIG = """\
models:
  large: {{url: "{url}", price: {{input: 2.5, output: 10}}}}
  small: {{url: "{url}", price: {{input: 0.5, output: 2}}}}
routes: {{support: large}}
metrics:
  satisfaction: {{outcome: rating, per_user: mean}}
  revenue: {{outcome: purchase, per_user: sum}}
  orders: {{outcome: purchase, per_user: count}}
  bought: {{outcome: purchase, per_user: any}}
  cost_per_order: {{numerator: cost, denominator: orders}}
experiments:
  cheaper:
    route: support
    arms:
      control: {{model: large, weight: 60}}
      small: {{model: small, weight: 40}}
    goal: {{metric: cost_per_request, mde: 20%}}
    guardrails: {{satisfaction: {{margin: 0.5}}, error_rate: {{margin: 0.2}}}}
"""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][-1]["content"]
        usage = {"prompt_tokens": len(prompt), "completion_tokens": 10}
        message = {"role": "assistant", "content": body["model"]}
        reply = {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage,
        }
        failed = prompt == "fail"
        content = json.dumps({"error": {"message": "down"}} if failed else reply).encode()
        self.send_response(500 if failed else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def model_server():
    """Yields its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.handle_error = lambda *_: None  # tests kill routers in the middle of a call
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
