"""One pass from the store to the registry, which the pipeline makes once and a backfill many times."""

from datetime import datetime

from nqtm.evaluation.comparison import Comparison
from nqtm.evaluation.gate import Verdict, judge
from nqtm.flows.outcome import Outcome
from nqtm.inference.predictor import read_topics
from nqtm.settings import Settings
from nqtm.sources.urls import redact
from nqtm.store.results import IngestResult
from nqtm.tasks.caching import Product
from nqtm.tasks.candidate import Candidate
from nqtm.tasks.evaluate import compare, evaluate
from nqtm.tasks.ingest import require_headlines
from nqtm.tasks.plan import Plan, plan, reason_to_wait
from nqtm.tasks.register import assign, log_run, look_up, register
from nqtm.tasks.report import report
from nqtm.tasks.train import identify, preprocess, train
from nqtm.tasks.window import Window, select
from nqtm.topics.lineage import Lineage
from nqtm.workspace import Workspace

_OTHER_REGISTRY = (
    "This workspace has had topics, but this registry had no champion, so all ids are new. "
    "If that is not what you meant, check MLFLOW_TRACKING_URI and model_name."
)


def retrain(
    workspace: Workspace,
    settings: Settings,
    ingested: IngestResult,
    *,
    fresh: bool,
    may_wait: bool,
    until: datetime | None = None,
) -> Outcome:
    """It also saves the settings that were given. The caller holds the workspace's "pipeline" lock."""
    window = select(workspace, settings.window_days, until)
    todo = plan(workspace, settings, window, fresh)
    champion = todo.champion.version.number if todo.champion else None
    if todo.last and todo.nothing_new:
        outcome = Outcome(
            status="nothing-new",
            reason=f"the headlines, the settings and the code are those of version {todo.last.version}",
            version=todo.last.version,
            run_id=todo.last.id,
            metrics=todo.last.metrics,
            scored_on=todo.last.scored_on,
            champion=champion,
            refused=todo.still_refused,
        )
    elif may_wait and (reason := reason_to_wait(settings, window, todo)):
        outcome = Outcome(status="waiting", reason=reason, champion=champion)
    else:
        require_headlines(window.size, ingested)
        outcome = _train(workspace, settings, window, todo)
    assign(workspace, settings, until)
    if outcome.run_id:
        report(workspace, settings, outcome.run_id, ingested)
    earlier = int(window.column("ingest").ne_missing(ingested.ingest).sum())
    saved = {} if outcome.refused or outcome.status == "waiting" else workspace.keep_settings(settings)
    if "reference" in saved:
        saved["reference"] = redact(settings.reference)
    found = {"held": todo.held, "headlines": window.size, "earlier": earlier, "ingest": ingested}
    return outcome.model_copy(update=found | {"saved_settings": saved})


def _train(workspace: Workspace, settings: Settings, window: Window, todo: Plan) -> Outcome:
    corpus = preprocess(workspace, settings, window)
    trained = train(workspace, settings, window, corpus, todo.start)
    model = look_up(workspace, settings, trained) or identify(workspace, todo, window, corpus, trained)
    scores = evaluate(workspace, settings, window, corpus, model)
    comparison = compare(workspace, window, corpus, trained, todo.champion)
    verdict = _decide(todo, trained, comparison)
    candidate = Candidate(settings, todo, window, corpus, trained, model, scores, comparison, verdict)
    run = log_run(workspace, candidate)
    version = register(workspace, settings, run)

    lineage = Lineage.load(model.folder)
    changed = todo.champion is not None and lineage.parent == todo.champion.version.number
    return Outcome(
        status="promoted" if verdict.promote else "kept",
        reason="; ".join(verdict.reasons),
        version=version.number,
        run_id=run.id,
        metrics=run.metrics,
        scored_on=run.scored_on,
        champion=todo.champion.version.number if todo.champion and not verdict.promote else version.number,
        new_topics=[change.id for change in lineage.of_kind("new", "split") if changed],
        ended_topics=[change.id for change in lineage.of_kind("ended", "merged") if changed],
        warnings=scores.assessment.warnings + ([_OTHER_REGISTRY] if todo.next_id and not todo.champion else []),
        refused=verdict.refused,
        coherence={
            topic.id: (score.c_v, score.npmi)
            for topic, score in zip(read_topics(model.folder), scores.assessment.topics, strict=True)
        },
    )


def _decide(todo: Plan, trained: Product, comparison: Comparison) -> Verdict:
    if todo.champion and (todo.repeat or trained.digest == todo.champion.version.provenance.model):
        return Verdict(False, ("the model is not new, and was only scored again",), todo.still_refused)
    verdict = judge(comparison, settings_changed=todo.settings_changed)
    if verdict.promote and todo.held and todo.champion:
        return Verdict(False, ("a rollback holds the champion, though this model passed the gate",))
    return verdict
