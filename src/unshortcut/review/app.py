"""The routes of the review app. Every POST redirects, so that reload and back are safe."""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, cast
from urllib.parse import urlencode, urlsplit

from flask import Flask, Response, abort, redirect, request
from werkzeug.datastructures import MultiDict

from unshortcut.concepts.concept import ConceptDecision
from unshortcut.concepts.rules import Rule
from unshortcut.concepts.yaml_files import split_at_commas
from unshortcut.edits.eraser import Eraser
from unshortcut.errors import InputError
from unshortcut.evidence.selection_metrics import HeldOutMetrics
from unshortcut.report.label_names import LabelNames
from unshortcut.review import pages
from unshortcut.review.decisions import Candidate, Edit, Review, ReviewState, StaleWriteError
from unshortcut.review.details import CandidateDetails, compute_details, predict_texts
from unshortcut.review.pages import Notice
from unshortcut.review.traffic import TrafficLabeling
from unshortcut.search.decisions import ReviewDecision
from unshortcut.study.preview import Preview

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_MAX_REQUEST_BYTES = 1_000_000
Form = MultiDict[str, str]
Location = dict[str, str]  # the query parameters of a screen


@dataclass
class ReviewApp:
    """The screens and the actions of one review.

    Attributes:
        review: The candidates and their decisions.
        preview: The rows and the model that examples and estimates come from.
        label_names: The display name of each label.
        build_next_steps: Returns each next step's purpose and command, given the shortcuts' rules.
        proposals: An LLM's decisions, by suspect name.
        traffic: The labelling step, if there is one.
    """

    review: Review
    preview: Preview
    label_names: LabelNames
    build_next_steps: Callable[[Sequence[Rule]], Sequence[tuple[str, str]]]
    proposals: Mapping[str, ReviewDecision] = field(default_factory=dict)
    traffic: TrafficLabeling | None = None
    _details: dict[str, CandidateDetails] = field(default_factory=dict, init=False)
    _metrics: dict[str, list[HeldOutMetrics]] = field(default_factory=dict, init=False)

    def list_next_steps(self) -> Sequence[tuple[str, str]]:
        """Return the commands that follow from the current decisions."""
        return self.build_next_steps([item.rule for item in self.review.read_state().shortcuts])

    def find_next_location(self, current_name: str | None = None) -> Location:
        """Return the next pending candidate after `current_name`, or else the next step."""
        names = [candidate.name for candidate in self.review.read_state().candidates]
        return self._find_first_pending(
            names[: names.index(current_name) + 1] if current_name else ()
        )

    def render(self, location: Mapping[str, str], frame: dict[str, Any]) -> str | None:
        """Return the screen at `location` within the values `frame`, or None if there is none."""
        state = self.review.read_state()
        frame |= {
            "state": state,
            "path": self.review.path,
            "undo": self.review.describe_undo(),
            "has_traffic": self.traffic is not None,
            "label_names": self.label_names,
        }
        screen = location.get("screen")
        if candidate := state.find(location.get("suspect", "")):
            next_url = f"?{urlencode(self.find_next_location(candidate.name))}"
            details = self._get_details(candidate)
            proposal = self.proposals.get(candidate.name)
            return pages.render_candidate(
                candidate, details, self.preview, proposal, next_url, frame
            )
        if screen == "meaning":
            return pages.render_meaning(frame)
        if screen == "traffic" and self.traffic:
            return pages.render_traffic(self.traffic, frame)
        if screen == "summary":
            metrics = self._get_metrics(state)
            return pages.render_summary(metrics, self.preview, self.list_next_steps(), frame)
        return None

    def handle(self, action: str, form: Form) -> tuple[Location, Notice | None]:
        """Apply `action`, and return the screen that follows with any notice for it."""
        version = form.get("version")
        names = form.getlist("suspect")
        if action in ("shortcut", "meaning"):
            return self._decide(cast(ConceptDecision, action), form)
        if action == "undo":
            previous_names = {item.name for item in self.review.read_state().pending}
            notice = Notice(f"Undid the decision on {self.review.undo(version)}.")
            reopened = [
                item for item in self.review.read_state().pending if item.name not in previous_names
            ]
            return ({"suspect": reopened[0].name} if reopened else get_origin(form)), notice
        if action == "try" and names:
            return {"suspect": names[0]}, self._query_model(names[0], form.get("text", ""))
        if action == "label" and self.traffic:
            index = form.get("text_index", -1, int)
            self.traffic.save_label(index, form.get("label") or None, version)
            return {"screen": "traffic"}, None
        if action == "unlabel" and self.traffic:
            self.traffic.undo(version)
            return {"screen": "traffic"}, None
        abort(400)

    def _decide(self, decision: ConceptDecision, form: Form) -> tuple[Location, Notice | None]:
        names = form.getlist("suspect")
        if not names:
            raise InputError("No suspect is selected, so nothing was saved.")
        keywords = None
        if "added" in form:
            keywords = [*form.getlist("word"), *split_at_commas(form["added"])]
        state = self.review.read_state()
        edits = [Edit(name, decision, keywords, form.get("name")) for name in names]
        self.review.decide(edits, form.get("version"))
        new_state = self.review.read_state()
        notice = pages.describe_pending_changes(state, new_state, names)
        # The review moves forward only. The last screen lists any candidates that were skipped.
        names_in_order = [candidate.name for candidate in state.candidates]
        position = names_in_order.index(state.search(names[0])[0].name)
        return self._find_first_pending(skipped_names=names_in_order[: position + 1]), notice

    def _find_first_pending(self, skipped_names: Collection[str]) -> Location:
        pending = self.review.read_state().pending
        for candidate in pending:
            if candidate.name not in skipped_names and not candidate.is_likely_meaning:
                return {"suspect": candidate.name}
        if any(candidate.is_likely_meaning for candidate in pending):
            return {"screen": "meaning"}
        has_texts_to_label = self.traffic and self.traffic.find_next()
        return {"screen": "traffic" if has_texts_to_label else "summary"}

    def _query_model(self, name: str, text: str) -> Notice:
        text = text.replace("\r\n", "\n")
        candidate = self.review.read_state().find(name)
        rules = [candidate.rule] if candidate and candidate.rule.has_spans else []
        texts = list(dict.fromkeys([text, *Eraser.from_rules(rules).erase([text])]))
        predictions = predict_texts(self.preview, texts) if text.strip() else []
        return Notice("", query=text, predictions=predictions)

    def _get_details(self, candidate: Candidate) -> CandidateDetails:
        key = repr(candidate.rule)
        if key not in self._details:
            self._details[key] = compute_details(candidate, self.preview)
        return self._details[key]

    def _get_metrics(self, state: ReviewState) -> list[HeldOutMetrics]:
        concepts = [candidate.concept for candidate in state.shortcuts]
        key = repr(concepts)
        if key not in self._metrics:
            self._metrics[key] = self.preview.measure_fix(concepts) if concepts else []
        return self._metrics[key]


def get_origin(form: Form) -> Location:
    """Return the screen that has sent `form`."""
    if screen := form.get("screen"):
        return {"screen": screen}
    return {"suspect": form.get("suspect", "")}


def create_flask_app(app: ReviewApp, token: str, close: Callable[[], None]) -> Flask:
    """Return a Flask app that serves `app` under the path `token`.

    Another site cannot know the token, and the check of the host name stops DNS rebinding. The port
    is not checked, because an SSH tunnel can change it.
    """
    flask_app = Flask(__name__, static_folder=None)
    flask_app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    home = f"/{token}/"
    nonce = secrets.token_urlsafe(16)
    lock = Lock()
    notices: list[Notice] = []

    def open_location(location: Location, notice: Notice | None = None) -> Any:
        if notice:
            location = {**location, "notice": f"{len(notices)}"}
            notices.append(notice)
        anchor = "#try" if notice and notice.query is not None else ""
        return redirect(f"{home}?{urlencode(location)}{anchor}", 303)

    @flask_app.before_request
    def check_request() -> None:
        has_token = secrets.compare_digest(request.path[: len(home)].encode(), home.encode())
        if not has_token or urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES:
            abort(403, "Open the address that `unshortcut review` printed.")

    @flask_app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; "
            "form-action 'self'; frame-ancestors 'none'"
        )
        response.headers.update({"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"})
        return response

    @flask_app.errorhandler(InputError)
    def show_error(error: InputError) -> tuple[str, int]:
        return pages.render_message("The review cannot go on", f"{error} Then reload."), 400

    @flask_app.get(home)
    def show_screen() -> Any:
        index = request.args.get("notice", -1, int)
        with lock:
            notice = notices[index] if 0 <= index < len(notices) else None
            page = app.render(request.args, {"nonce": nonce, "notice": notice})
            if page is None:
                return open_location(app.find_next_location(), notice)
        return page, notice.status_code if notice else 200

    @flask_app.post(home)
    def handle_action() -> Any:
        action = request.form.get("action", "")
        if action == "close":
            message = (
                f"The decisions are in {app.review.path}. The next command is in your terminal."
            )
            response = Response(pages.render_message("The review is closed", message))
            response.call_on_close(close)
            return response
        with lock:
            try:
                return open_location(*app.handle(action, request.form))
            except InputError as error:
                status_code = 409 if isinstance(error, StaleWriteError) else 400
                return open_location(get_origin(request.form), Notice(str(error), status_code))

    return flask_app
