"""What the routes share, and the saving of decisions, which two of them do."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request

from streamhier.errors import InputError
from streamhier.formats.feedback import Decision, append_decisions
from streamhier.formats.source import quoted
from streamhier.service.access import Access
from streamhier.service.metrics import Metrics
from streamhier.service.model import ServedModel
from streamhier.service.problems import Refusal
from streamhier.service.projects import Projects
from streamhier.service.work import WorkQueue


@dataclass(frozen=True)
class Service:
    projects: Projects
    queue: WorkQueue
    access: Access
    metrics: Metrics
    feedback_files: dict[str, Path]  # by project; empty while feedback is off

    async def save(self, project_id: str, decisions: Sequence[Decision]) -> None:
        """Save all the decisions or none, and return once they are on the disk."""
        await self.queue.run(self.projects[project_id], lambda model: check_decisions(model, decisions))
        try:
            await asyncio.to_thread(append_decisions, self.feedback_files[project_id], decisions)
        except (OSError, InputError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Refusal(503, f"nothing was saved, as the feedback file cannot be written: {cause}") from None
        self.metrics.decisions.labels(project_id).inc(len(decisions))


def service_of(request: Request) -> Service:
    return request.app.state.service


async def may_save(request: Request, project_id: str) -> None:
    """Refuse a request that may not save decisions. Every route that saves depends on this."""
    service = service_of(request)
    if service.projects[project_id].id not in service.feedback_files:
        raise Refusal(403, "feedback is off. Start the service with --feedback FILE")
    service.access.check_feedback(request.headers)
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "send decisions as application/json")  # which no form on another site can do


def check_decisions(model: ServedModel, decisions: Sequence[Decision]) -> None:
    if not model.facts.takes_text:
        raise Refusal(400, "this model was trained on numeric documents, and the feedback file holds only texts")
    for number, decision in enumerate(decisions, 1):
        if not decision.text.strip():
            raise Refusal(400, f"document {number} has no text")
        for label in decision.labels:
            if not model.vocabulary.has_id(label):
                raise Refusal(400, f"document {number}: the vocabulary has no category with the id {quoted(label)}")
