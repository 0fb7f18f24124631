"""`train`: plan, solve the jobs that are not yet committed, and finish."""

from pathlib import Path

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.cache import compile_imported
from streamhier.memory import Limit, format_size
from streamhier.progress import Progress
from streamhier.solver.learners import learner_for
from streamhier.solver.problem import Work
from streamhier.sparse import LANES, NONZERO_BYTES
from streamhier.store.corpus import Corpus
from streamhier.store.location import Location
from streamhier.store.recipe import Recipe
from streamhier.store.segments import SEGMENTS, has_segment
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.rows import Pool
from streamhier.training.finishing.finish import finish
from streamhier.training.planning.plan import STREAMED, Job
from streamhier.training.planning.prepare import prepare
from streamhier.training.solving.admission import run_jobs
from streamhier.training.solving.cascade import cascaded
from streamhier.training.solving.tasks import train_job
from streamhier.training.summary import PlanSummary
from streamhier.training.workfolder import WorkFolder

FINISHING_EFFORT = 280  # for each candidate of a held-out document, in the units of a job's effort


def rough_cpu_seconds(context: Context, jobs: list[Job]) -> float:
    plan, settings = context.plan, context.settings
    n_lanes = np.minimum(LANES, context.forest.n_children[plan.nodes] - LANES * plan.groups)
    work = Work(plan.n_rows, plan.n_nonzeros, n_lanes, sum(job.cost for job in jobs))
    return learner_for(settings).cpu_seconds(settings, work) * (1 + settings.cascade)


def summarise(context: Context, n_threads: int) -> PlanSummary:
    plan, budget = context.plan, context.budget
    jobs, is_streamed = plan.jobs(budget), plan.batches == STREAMED
    n_streamed = int(np.sort(plan.n_nonzeros[is_streamed])[-n_threads:].sum())
    n_spooled = budget.facts.n_nonzeros if context.rows.file else 0
    return PlanSummary(
        n_classifiers=len(context.forest.children.items),
        n_tasks=len(plan.nodes),
        n_streaming_tasks=int(is_streamed.sum()),
        n_jobs=len(jobs),
        limit_bytes=budget.limit_bytes,
        projected_peak_bytes=max(plan.projected_peak(budget, n_threads), budget.other_phases_peak()),
        scratch_bytes=context.index.n_bytes + 8 * budget.facts.n_labels + NONZERO_BYTES * (n_spooled + n_streamed),
        rough_seconds=rough_cpu_seconds(context, jobs) / n_threads,
    )


def plan_only(
    corpus: Corpus, budget: TrainingBudget, scratch: Path | None, n_threads: int, progress: Progress
) -> PlanSummary:
    compile_imported(Limit(budget.limit_bytes), progress)
    return summarise(prepare(corpus, budget.settings, budget, None, scratch, n_threads, progress), n_threads)


def unfinished_jobs(context: Context, folder: WorkFolder, progress: Progress) -> list[Job]:
    """Return the jobs without a whole segment."""
    jobs, present = context.plan.jobs(context.budget), set(folder.work.child(SEGMENTS).names())
    named = ((job, context.fingerprint_of(job)) for job in jobs)
    left = [job for job, name in named if name not in present or not has_segment(folder.work, name)]
    if folder.is_resumed:
        n_tasks = len(context.plan.nodes)
        n_done = n_tasks - sum(job.stop_task - job.first_task for job in left)
        progress.note(f"Resuming {folder.model}: {n_done:,} of {n_tasks:,} tasks are done.")
    return left


def begin_training(context: Context, folder: WorkFolder, n_threads: int, progress: Progress) -> list[Job]:
    """Tell the plan, and return the jobs that are left."""
    plan, jobs = summarise(context, n_threads), unfinished_jobs(context, folder, progress)
    progress.note(
        f"{plan.n_classifiers:,} edges in {plan.n_tasks:,} tasks, of which {plan.n_streaming_tasks:,} stream. "
        f"Projected peak {format_size(plan.projected_peak_bytes)}."
    )
    finishing = FINISHING_EFFORT * len(context.roles.held) * context.budget.most_candidates
    progress.start("Training", sum(job.effort for job in jobs) + finishing)
    return jobs


def solve_jobs(context: Context, jobs: list[Job], work: Location, progress: Progress) -> None:
    def solve(job: Job, pool: Pool | None) -> None:
        train_job(context, job, pool, work)
        progress.advance(job.effort)

    run_jobs(context, jobs, solve, context.n_threads)


def claim_folder(corpus: Corpus, model: Location, recipe: Recipe, overwrite: bool) -> tuple[WorkFolder, TrainingBudget]:
    """Refuse a limit that is too small, and return the folder to work in, with the budget of the run that began it."""
    settings = Settings(**recipe.settings)
    TrainingBudget.of(corpus, settings, Limit(recipe.limit))
    folder = WorkFolder.claim(model, recipe, overwrite, corpus.group.location.audience)
    return folder, TrainingBudget.of(corpus, settings, Limit(folder.recipe.limit))


def train_model(
    corpus: Corpus,
    budget: TrainingBudget,
    folder: WorkFolder,
    scratch: Path | None,
    n_threads: int,
    progress: Progress,
) -> None:
    """Commit the folder's draft, which is then ready to be activated."""
    settings = budget.settings
    compile_imported(Limit(budget.limit_bytes), progress)
    context = prepare(corpus, settings, budget, folder.work, scratch, n_threads, progress, folder.recipe)
    if settings.cascade:
        context = cascaded(context, folder.work, n_threads, progress)
    solve_jobs(context, begin_training(context, folder, n_threads, progress), folder.work, progress)
    finish(context, folder, progress)
