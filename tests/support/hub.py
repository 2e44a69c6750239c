"""A mock of the Hugging Face Hub's HTTP API on loopback, for the real client to talk to. It has Git LFS, not Xet."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_mock"
LFS_FROM_BYTES = 100_000
REPO = r"([\w.-]+/[\w.-]+)"


def _hash(content):
    return hashlib.sha256(content).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.home = f"http://127.0.0.1:{self.server_port}", home
        # Each repository's commits, oldest first: commit -> file name -> content.
        self.repos, self.private, self.blobs, self.requests = {}, set(), {}, []
        # Files whose download stops half way.
        self.dropping, self.titles = set(), {}

    def commit(self, repo, files, title="Update"):
        commits = self.repos.setdefault(repo, {})
        name = _hash(f"{repo} {len(commits)}".encode())[:40]
        merged = {**next(reversed(commits.values()), {}), **files}
        commits[name] = {path: content for path, content in merged.items() if content is not None}
        self.titles[name] = title
        return name

    def at(self, repo, revision="main"):
        commits = self.repos.get(repo, {})
        name = next(reversed(commits), None) if revision == "main" else revision
        return name, commits.get(name, {})

    def run(self, *words, **environment):
        """The command line in a new process, whose client knows no hub but this one."""
        from tests.conftest import Outcome

        variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        variables |= {"HF_ENDPOINT": self.url, "HF_HOME": str(self.home), "HF_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
        variables |= {"HF_HUB_DISABLE_XET": "1", **environment}
        command = [sys.executable, "-m", "voxkiln.pipeline.cli", *map(str, words)]
        done = subprocess.run(command, env=variables, cwd=self.home, capture_output=True, text=True, timeout=300)
        return Outcome(done.returncode, done.stdout, done.stderr)


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        path, hub = unquote(urlsplit(self.path).path), self.server
        hub.requests.append(f"{self.command} {path}")
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "POST" and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: self.reply({}),
            f"/api/models/{REPO}/preupload/main": self.preupload,
            f"/api/models/{REPO}/commit/main": self.commit,
            f"/api/models/{REPO}/commits/main": self.history,
            f"/api/models/{REPO}/tree/([^/]+)": self.tree,
            f"/api/datasets/{REPO}": lambda repo: self.info(f"datasets/{repo}"),
            f"/datasets/{REPO}/resolve/([^/]+)/(.+)": lambda repo, *file: self.resolve(f"datasets/{repo}", *file),
            f"/api/models/{REPO}(?:/revision/([^/]+))?": self.info,
            rf"/{REPO}\.git/info/lfs/objects/batch": self.batch,
            "/lfs": self.store,
            f"/{REPO}/resolve/([^/]+)/(.+)": self.resolve,
        }
        for pattern, action in routes.items():
            if match := re.fullmatch(pattern, path):
                return action(*filter(None, match.groups()))
        return self.reply({"error": "Not found"}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def log_message(self, *_):
        pass

    def reply(self, content, status=200, headers=(), cut=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:cut])

    def create(self):
        asked, hub = json.loads(self.body), self.server
        repo = f"{asked['organization']}/{asked['name']}"
        if repo not in hub.repos and (asked.get("private") or asked.get("visibility") == "private"):
            hub.private.add(repo)
        status = 409 if repo in hub.repos else 200
        hub.repos.setdefault(repo, {})
        self.reply({"url": f"{hub.url}/{repo}"}, status)

    def info(self, repo, revision="main"):
        commit, files = self.server.at(repo, revision)
        siblings = [{"rfilename": name} for name in files]
        self.reply({"id": repo, "sha": commit, "private": repo in self.server.private, "siblings": siblings})

    def history(self, repo):
        fields = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
        self.reply(
            [{"id": name, "title": self.server.titles[name], **fields} for name in self.server.repos[repo]][::-1]
        )

    def tree(self, repo, revision):
        files = self.server.at(repo, revision)[1].items()
        self.reply([{"type": "file", "path": name, "size": len(data), "oid": _hash(data)[:40]} for name, data in files])

    def preupload(self, _):
        modes = {file["path"]: "lfs" if file["size"] >= LFS_FROM_BYTES else "regular" for file in self.json()["files"]}
        self.reply({"files": [{"path": path, "uploadMode": how, "shouldIgnore": False} for path, how in modes.items()]})

    def batch(self, _):
        actions = {"actions": {"upload": {"href": f"{self.server.url}/lfs"}}}
        self.reply({"objects": [blob | actions for blob in self.json()["objects"]]})

    def store(self):
        self.server.blobs[_hash(self.body)] = self.body
        self.reply({})

    def commit(self, repo):
        lines, hub = [json.loads(line) for line in self.body.splitlines()], self.server
        added = [line["value"] for line in lines if line["key"] in ("file", "lfsFile")]
        files = {f["path"]: hub.blobs[f["oid"]] if "oid" in f else base64.b64decode(f["content"]) for f in added}
        deleted = {line["value"]["path"]: None for line in lines if line["key"] == "deletedFile"}
        name = hub.commit(repo, files | deleted, lines[0]["value"]["summary"])
        self.reply({"commitUrl": f"{hub.url}/{repo}/commit/{name}", "commitOid": name})

    def resolve(self, repo, revision, name):
        commit, files = self.server.at(repo, revision)
        if name not in files:
            code = (
                {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
                if files
                else {"X-Error-Code": "RepoNotFound"}
            )
            return self.reply({"error": "Not found"}, 404, code)
        content, start = files[name], int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_hash(content)}"'}
        cut = max(0, len(content) // 2 - start) if name in self.server.dropping else None
        return self.reply(content[start:], 206 if start else 200, headers, cut)

    def json(self):
        return json.loads(self.body)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
