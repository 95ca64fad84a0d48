"""A stand-in for the Hugging Face Hub, with one dataset, as huggingface_hub's source expects it.

Large files redirect to a second server, at an address that is signed and can expire. Small ones
redirect within the first.
"""

import hashlib
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote

from web_server import WebServer

NAME = "some-one/rows"
URL = f"hf://datasets/{NAME}"


class Files(WebServer):
    signature = 1

    def answer(self, request):
        if request.query.get("signature") != [f"secret{self.signature}"]:
            return request.reply(403, body=b"<Error><Code>AccessDenied</Code></Error>")
        request.give(self.folder / request.route[1:], {"ETag": '"of-the-store"'})
        return None


class Hub(WebServer):
    def __init__(self, folder):
        super().__init__(folder)
        self.folder.mkdir(exist_ok=True)
        self.files = Files(folder)
        self.commits, self.refs = {}, {}
        self.token, self.is_gated, self.page_size = None, False, 1000

    def __exit__(self, *_):
        self.files.__exit__()
        super().__exit__()

    def commit(self, folder, ref="main"):
        """Makes a commit of just the files in this folder."""
        entries = {}
        for path in sorted(Path(folder).rglob("*")):
            name = str(path.relative_to(folder))
            entries[name] = {"type": "directory", "oid": "0" * 40, "size": 0, "path": name}
            if path.is_file():
                data = path.read_bytes()
                blob = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
                entries[name] |= {"type": "file", "oid": blob, "size": len(data)}
                if path.suffix not in (".md", ".json", ".csv", ".jsonl"):
                    blob = hashlib.sha256(data).hexdigest()
                    entries[name]["lfs"] = {"oid": blob, "size": len(data), "pointerSize": 130}
                (self.folder / blob).write_bytes(data)
        sha = self.refs[ref] = hashlib.sha1(json.dumps(entries).encode()).hexdigest()
        self.commits[sha] = entries
        return sha

    def count(self, word):
        return sum(word in path for _, path, _ in self.seen)

    def answer(self, request):
        pattern = (
            r"(?:/api(/resolve-cache)?)?/datasets/([^/]+/[^/]+)(?:/([^/]+))?(?:/([^/]+))?/?(.*)"
        )
        found = re.fullmatch(pattern, request.route)
        is_known = not self.token or request.headers.get("Authorization") == f"Bearer {self.token}"
        if not found or found[2] != NAME or not (is_known or self.is_gated):
            return request.reply(401, {"X-Error-Code": "RepoNotFound"})
        is_cached, _, verb, revision, path = (unquote(part or "") for part in found.groups())
        if is_cached:
            verb, revision, path = "cached", verb, f"{revision}/{path}".rstrip("/")
        sha = self.refs.get(revision or "main", revision)
        if sha not in self.commits:
            return request.reply(404, {"X-Error-Code": "RevisionNotFound"})
        entries = self.commits[sha]
        if path and path not in entries:
            return request.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        if verb in ("resolve", "cached"):
            if not is_known:
                return request.reply(401, {"X-Error-Code": "GatedRepo"})
            return self.resolve(request, sha, entries[path], bool(is_cached))
        headers, answer = {"Content-Type": "application/json"}, {"id": NAME, "sha": sha}
        if verb == "tree":
            answer = self.page(request, entries, path, headers)
        elif verb == "paths-info":
            names = parse_qs(request.body.decode()).get("paths", [])
            answer = [entries[name] for name in names if name in entries]
        elif "expand" not in request.query:
            files = [name for name, entry in entries.items() if entry["type"] == "file"]
            answer["siblings"] = [{"rfilename": name} for name in files]
        request.reply(200, headers, json.dumps(answer).encode())
        return None

    def page(self, request, entries, folder, headers):
        prefix = folder + "/" if folder else ""
        recursive = request.query.get("recursive", [""])[0].lower()
        chosen = [
            entry
            for name, entry in entries.items()
            if name.startswith(prefix) and (recursive == "true" or "/" not in name[len(prefix) :])
        ]
        start = int(request.query.get("cursor", [0])[0])
        if (end := start + self.page_size) < len(chosen):
            following = f"{self.url}{request.route}?recursive={recursive}&cursor={end}"
            headers["Link"] = f'<{following}>; rel="next"'
        return chosen[start:end]

    def resolve(self, request, sha, entry, is_cached):
        blob = entry.get("lfs", entry)["oid"]
        headers = {"X-Repo-Commit": sha}
        if is_cached:
            return request.give(self.folder / blob, headers | {"ETag": f'"{blob}"'})
        place = f"/api/resolve-cache/datasets/{NAME}/{sha}/{quote(entry['path'])}"
        if "lfs" not in entry:
            return request.reply(307, headers | {"Location": place})
        place = f"{self.files.url}/{blob}?signature=secret{self.files.signature}"
        headers |= {"X-Linked-Etag": f'"{blob}"', "X-Linked-Size": entry["size"]}
        request.reply(302, headers | {"Location": place})
        return None
