"""What people do on the fake GitHub. Each act changes its state and sends the event that GitHub would."""

from tests.support import github_objects as objects
from tests.support.github_api import BOT
from tests.support.waiting import wait_for


class Repository:
    def __init__(self, github, full_name, private, installation):
        self.github, self.full_name, self.installation = github, full_name, installation
        self.data = objects.repository(github.url, full_name, next(github.ids), private)
        self.issues = {}
        self.files = {}
        self.roles = {"maintainer": "maintain"}

    def configure(self, text):
        self.files[".github/whichop.yml"] = text.encode()
        return self

    def emit(self, event, action, by, wait=True, **fields):
        payload = {
            "action": action,
            "repository": self.data,
            "sender": objects.user(self.github.url, by),
            "installation": {"id": self.installation, "node_id": "I_1"},
        }
        return self.github.emit(event, payload | fields, wait)

    def add(self, body, title="The model fails", by="reporter"):
        """An issue of which no event tells, as one from before the App was installed."""
        with self.github.lock:
            issue = Issue(self, len(self.issues) + 1, title, body, by)
            self.issues[issue.number] = issue
        return issue

    def open(self, body, title="The model fails", by="reporter", wait=True):
        issue = self.add(body, title, by)
        issue.emit("opened", by, wait)
        return issue

    def make_private(self, private=True):
        self.data |= {"private": private, "visibility": "private" if private else "public"}
        self.emit("repository", "privatized" if private else "publicized", "maintainer")

    def rename(self, full_name, told=True):
        """Or transfers it, if the owner is another. No event tells of it when the owner is renamed."""
        self.github.old_names[self.full_name] = self
        before, repositories = self.data, self.github.repositories
        repositories[full_name], self.full_name = repositories.pop(self.full_name), full_name
        self.data = objects.repository(self.github.url, full_name, before["id"], before["private"])
        for issue in self.issues.values():
            issue.data["repository_url"] = self.data["url"]
        if before["owner"]["login"] == self.data["owner"]["login"]:
            action, changes = "renamed", {"repository": {"name": {"from": before["name"]}}}
        else:
            action, changes = "transferred", {"owner": {"from": {"user": before["owner"]}}}
        if told:
            self.emit("repository", action, "maintainer", changes=changes)

    def delete(self):
        del self.github.repositories[self.full_name]
        self.emit("repository", "deleted", "maintainer")

    def _installation_event(self, event, action, **fields):
        payload = {
            "action": action,
            "installation": objects.installation(self.github.url, self.installation),
            "sender": objects.user(self.github.url, "maintainer"),
        }
        self.github.emit(event, payload | fields)

    def uninstall(self):
        self.github.uninstalled.add(self.installation)
        self._installation_event("installation", "deleted")

    def deselect(self):
        """Takes this repository out of the installation."""
        brief = {key: self.data[key] for key in ("id", "node_id", "name", "full_name", "private")}
        changes = {"repositories_added": [], "repositories_removed": [brief], "requester": None}
        self._installation_event(
            "installation_repositories", "removed", repository_selection="selected", **changes
        )


class Issue:
    def __init__(self, repository, number, title, body, by):
        self.repository, self.github, self.number, self.author = repository, repository.github, number, by
        identity = next(self.github.ids)
        self.data = objects.issue(self.github.url, repository.full_name, number, identity, title, body, by)
        self.comments = []
        self.reactions = {}  # comment id -> contents
        self.bodies = []  # every text that the App wrote here
        self.created = 0  # comments that the App made here, deleted ones too
        self.deleted = False
        self.moved_to = None

    @property
    def bot_comments(self):
        return [comment["body"] for comment in self.comments if comment["user"]["login"] == BOT]

    @property
    def labels(self):
        return {label["name"] for label in self.data["labels"]}

    def wait_for_comment(self, *texts, seconds=300):
        """The App's first comment that holds all the texts."""
        return wait_for(
            lambda: next((body for body in self.bot_comments if all(text in body for text in texts)), None),
            lambda: f"a comment with {texts} on #{self.number}, which has {self.bot_comments}",
            seconds,
        )

    def emit(self, action, by="maintainer", wait=True, event="issues", **fields):
        return self.repository.emit(event, action, by, wait, issue=self.data, **fields)

    def edit(self, body):
        before, self.data["body"] = self.data["body"], body
        self.emit("edited", self.author, changes={"body": {"from": before or ""}})

    def label(self, name, by="maintainer", wait=True):
        label = objects.label(self.github.url, name)
        self.data["labels"].append(label)
        self.emit("labeled", by, wait, label=label)

    def close(self):
        self.data |= {"state": "closed", "closed_at": objects.now()}
        self.emit("closed")

    def reopen(self):
        self.data |= {"state": "open", "closed_at": None}
        self.emit("reopened")

    def lock(self, locked=True):
        self.data["locked"] = locked
        self.emit("locked" if locked else "unlocked")

    def delete(self):
        self.deleted = True
        self.emit("deleted")

    def transfer(self, repository):
        moved = self.moved_to = repository.add(self.data["body"], self.data["title"], self.author)
        moved.comments = [comment | {"id": next(self.github.ids)} for comment in self.comments]
        self.comments = []
        self.emit("transferred", changes={"new_issue": moved.data, "new_repository": repository.data})
        moved.emit("opened", changes={"old_issue": self.data, "old_repository": self.repository.data})
        return moved

    def comment(self, body, by="reporter", wait=True):
        comment = objects.comment(self.github.url, self.data, next(self.github.ids), body, by)
        self.comments.append(comment)
        self.data["comments"] = len(self.comments)
        self.emit("created", by, wait, "issue_comment", comment=comment)
        return comment

    def edit_comment(self, comment, body):
        before, comment["body"] = comment["body"], body
        changes = {"body": {"from": before}}
        self.emit("edited", comment["user"]["login"], event="issue_comment", comment=comment, changes=changes)

    def delete_comment(self, comment, by="maintainer"):
        self.comments.remove(comment)
        self.emit("deleted", by, event="issue_comment", comment=comment)
