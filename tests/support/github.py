"""A stand-in for GitHub Enterprise Server, over a real bare repository named acme/calc."""

import subprocess
from urllib.parse import urlencode

from tests.support.git_server import GitServer
from tests.support.standin import Answer, route

REPO = "/api/v3/repos/acme/calc"
PAGE = 2


def invalid(message):
    return Answer(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})


def check_run(name, conclusion, summary=None):
    output = {"title": None, "summary": summary, "text": None, "annotations_count": 1}
    status = "completed" if conclusion else "in_progress"
    return {
        "id": 7,
        "name": name,
        "status": status,
        "conclusion": conclusion,
        "output": output,
        "app": {"slug": "github-actions"},
    }


class GitHub(GitServer):
    def __init__(self, root):
        super().__init__(root)
        self.pulls, self.statuses, self.comments = [], [], []
        # The check runs of a commit; the log of any job; and a branch rule that forbids merging.
        self.checks, self.log, self.rule = lambda commit: [], "", ""

    def admit(self, call):
        if call.path.startswith("/api/"):
            if call.headers["Authorization"] != f"Bearer {self.token}":
                raise Answer(401, {"message": "Bad credentials"})
            if call.headers["X-GitHub-Api-Version"] != "2022-11-28":
                raise Answer(400, {"message": "Not a supported version"})

    def _page(self, call, rows, key=""):
        number = int(call.query.get("page", 1))
        part = rows[(number - 1) * PAGE : number * PAGE]
        following = f'<{self.url}{call.path}?{urlencode(call.query | {"page": number + 1})}>; rel="next"'
        body = {"total_count": len(rows), key: part} if key else part
        return Answer(200, body, {"Link": following} if len(rows) > number * PAGE else {})

    def _current(self, pull):
        if pull["state"] == "open":
            pull["head"]["sha"] = self.git("rev-parse", pull["head"]["ref"])
        return pull

    @route(f"GET {REPO}")
    def repository(self, call):
        return {"full_name": "acme/calc", "allow_squash_merge": True, "allow_rebase_merge": False}

    @route(f"GET {REPO}/pulls")
    def list_pulls(self, call):
        _, colon, branch = call.query.get("head", "").partition(":")  # with no owner, GitHub ignores the filter
        found = [pull for pull in self.pulls if pull["state"] == call.query.get("state", "open")]
        return self._page(call, [self._current(pull) for pull in found if not colon or pull["head"]["ref"] == branch])

    @route(f"POST {REPO}/pulls")
    def open_pull(self, call):
        order, number = call.json, len(self.pulls) + 1
        if any(pull["state"] == "open" and pull["head"]["ref"] == order["head"] for pull in self.pulls):
            return invalid(f"A pull request already exists for acme:{order['head']}.")
        if len(order["body"]) > 65536:
            return invalid("body is too long (maximum is 65536 characters)")
        made = {"number": number, "node_id": f"PR_{number}", "html_url": f"{self.url}/acme/calc/pull/{number}"}
        ends = {"head": {"ref": order["head"]}, "base": {"ref": order["base"]}}
        self.pulls.append(order | made | ends | {"state": "open", "merged_at": None, "merge_commit_sha": "f" * 40})
        return Answer(201, self._current(self.pulls[-1]))

    @route(f"GET {REPO}/pulls/*")
    def get_pull(self, call, number):
        return self._current(self.pulls[int(number) - 1])

    @route(f"PATCH {REPO}/pulls/*")
    def edit_pull(self, call, number):
        self.pulls[int(number) - 1] |= {name: call.json[name] for name in ("title", "body") if name in call.json}
        return self.get_pull(call, number)

    @route("POST /api/graphql")
    def graphql(self, call):
        pull = next(pull for pull in self.pulls if pull["node_id"] == call.json["variables"]["id"])
        pull["draft"] = "convertPullRequestToDraft" in call.json["query"]
        return {"data": {}}

    @route(f"PUT {REPO}/pulls/*/merge")
    def merge_pull(self, call, number):
        pull, order = self.get_pull(call, number), call.json
        if self.rule or pull["draft"] or pull["state"] != "open":
            return Answer(405, {"message": self.rule or "Pull Request is not mergeable"})
        if order["sha"] != pull["head"]["sha"]:
            return Answer(409, {"message": "Head branch was modified. Review and try the merge again."})
        message = f"{order['commit_title']}\n\n{order['commit_message']}"
        return {"merged": True, "message": "Merged", "sha": self.merge(pull, message, order["merge_method"])}

    def merge(self, pull, message="Merged by a person", method="squash"):
        """Onto whatever the base is by now."""
        base, head = pull["base"]["ref"], self._current(pull)["head"]["sha"]
        try:
            tree = self.git("merge-tree", "--write-tree", base, head)
        except subprocess.CalledProcessError:
            raise Answer(405, {"message": "Pull Request is not mergeable"}) from None
        commit = self.git("commit-tree", tree, "-p", base, *(["-p", head] if method == "merge" else []), "-m", message)
        self.git("update-ref", f"refs/heads/{base}", commit)
        pull |= {"state": "closed", "merged_at": "2027-01-01T00:00:00Z", "merge_commit_sha": commit}
        return commit

    @route(f"POST {REPO}/statuses/*")
    def add_status(self, call, commit):
        self.git("cat-file", "-e", commit)
        self.statuses.append(call.json | {"commit": commit})
        return Answer(201, call.json)

    @route(f"GET {REPO}/commits/*/status")
    def combined_status(self, call, commit):
        latest = {status["context"]: status for status in self.statuses if status["commit"] == commit}
        return self._page(call, list(latest.values()), "statuses")

    @route(f"GET {REPO}/commits/*/check-runs")
    def check_runs(self, call, commit):
        return self._page(call, self.checks(commit), "check_runs")

    @route(f"GET {REPO}/check-runs/*/annotations")
    def annotations(self, call, number):
        return [{"path": "calc.py", "start_line": 1, "message": "Missing docstring"}]

    @route(f"GET {REPO}/actions/jobs/*/logs")
    def job_log(self, call, number):
        return Answer(302, None, {"Location": self.url.replace("127.0.0.1", "localhost") + "/storage/log"})

    @route("GET /storage/log")
    def stored_log(self, call):
        return Answer(400) if call.headers["Authorization"] else Answer(200, self.log.encode())

    @route(f"GET {REPO}/issues/*/comments")
    def list_comments(self, call, number):
        return self._page(call, [comment for comment in self.comments if comment["issue"] == int(number)])

    @route(f"POST {REPO}/issues/*/comments")
    def add_comment(self, call, number):
        link = f"{self.url}/acme/calc/issues/{number}#issuecomment-{len(self.comments)}"
        self.comments.append(call.json | {"issue": int(number), "html_url": link})
        return Answer(201, self.comments[-1])
