import re
from inspect import signature

import httpx
import pytest
from playwright.sync_api import expect
from prefect import flow
from prefect.runtime import flow_run

from nqtm.deployments.servers import mlflow_server
from nqtm.deployments.service import Endpoint
from nqtm.flows.pipeline import full_pipeline
from nqtm.inference.edits import Edits
from nqtm.retraining.outcome import Outcome
from nqtm.retraining.report import report_on
from nqtm.tasks.retraining import report
from nqtm.tracking import location
from nqtm.tracking.connection import embedded_uri
from nqtm.tracking.registry import open_registry
from nqtm.workspace import Workspace

pytestmark = pytest.mark.servers


def follow(page, name):
    """Click a link that opens a tab."""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=name).click()
    page.close()
    return opened.value


def test_from_the_experiment_to_a_run_its_report_and_its_version(served, window):
    page = window.open(re.search(r"MLflow UI +(\S+)", (served.nqtm.folder / "up.log").read_text())[1])
    expect(page.get_by_role("link", name=re.compile(r"v1: 14 topics in [\d,]+ headlines"))).to_be_visible()
    page.get_by_role("link", name="v2: ").click()
    expect(page.get_by_text("Largest:")).to_be_visible()
    expect(page.get_by_text(re.compile(r"headlines \(\w{32}\)"))).to_be_visible()

    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html", exact=True).first.click()
    frame = page.frame_locator("iframe.mlflow-html-iframe")
    frame.get_by_role("searchbox").fill("measles")
    expect(frame.get_by_role("status")).to_contain_text(re.compile(r"[1-9]\d* headlines and [1-9] topics? match"))
    frame.get_by_role("link", name="The model").click()
    expect(frame.get_by_role("heading", name="About the model")).to_be_in_viewport()

    page.get_by_role("tab", name="Overview").click()
    page = follow(page, "Version 2")
    expect(page.locator("strong", has_text="Promoted:")).to_be_visible()
    expect(page.get_by_text("It takes short texts")).to_be_visible()
    expect(page.get_by_text("champion", exact=True).or_(page.get_by_text("@ champion")).first).to_be_visible()


def test_the_prefect_run_and_the_mlflow_run_link_to_each_other(served, window):
    flow_run_id = re.search(r"UUID: (\S+)", served.second_run.stdout)[1]
    page = window.open(f"{served.prefect_api.removesuffix('/api')}/v2/runs/flow-run/{flow_run_id}")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("Version 2 in MLflow").click()
    page.get_by_role("link", name="Open the MLflow run").click()
    expect(page.get_by_role("heading", name="v2: ")).to_be_visible()
    page = follow(page, "Prefect run")
    expect(page).to_have_url(re.compile(flow_run_id))
    expect(page.get_by_text("Completed").first).to_be_visible()

    own = {"flow_runs": {"id": {"any_": [flow_run_id]}}}
    artifacts = httpx.post(f"{served.prefect_api}/artifacts/filter", json=own).json()
    assert {artifact["data"] for artifact in artifacts if artifact["type"] == "progress"} == {100}


def test_the_link_that_a_run_prints_opens_its_report(served, window):
    with open_registry(home := Workspace(served.workspace), home.settings()) as registry:
        link = location.report_page(
            location.running_ui(home), registry.connection.experiment_id(), registry.get().run_id
        )
    page = window.open(link)
    expect(page.frame_locator("iframe.mlflow-html-iframe").locator("header")).to_contain_text("version 2")


def test_the_deployments_form_explains_each_field(served):
    deployment = httpx.get(f"{served.prefect_api}/deployments/name/nqtm/full-pipeline").json()
    fields = deployment["parameter_openapi_schema"]["properties"]
    assert {name for name, field in fields.items() if field.get("description")} == set(
        signature(full_pipeline.fn).parameters
    )


@pytest.fixture
def marked_up(trained_workspace, in_process, markup):
    """The MLflow run and the flow run of a report whose largest topics have markup for names."""
    with open_registry(trained_workspace, trained_workspace.settings()) as registry:
        run_id, topics = registry.get().run_id, report_on(registry, registry.get()).topics
        registry.connection.client.delete_tag(run_id, "nqtm.described")
        experiment = registry.connection.experiment_id()
    Edits({topic.id: name for topic, name in zip(topics, markup, strict=False)}).save(trained_workspace.edits)

    @flow
    def report_again():
        report(
            trained_workspace,
            trained_workspace.settings(),
            Outcome(status="kept", reason="a test", run_id=run_id, version=2),
            0,
        )
        return flow_run.id

    endpoint = Endpoint().claim("port")
    with mlflow_server(trained_workspace, embedded_uri(trained_workspace), endpoint) as server:
        flow_run_id = report_again()
        server.wait_until_ready()
        yield location.run_page(endpoint.url, experiment, run_id), flow_run_id


def test_markup_shows_as_typed_in_both_uis(served, marked_up, window, markup):
    run_page, flow_run_id = marked_up
    largest = window.open(run_page).locator("li", has_text="Largest:")
    expect(largest).to_contain_text(" · ".join(markup))
    assert largest.locator("*").count() == 1  # The word "Largest".

    own = {"flow_runs": {"id": {"any_": [flow_run_id]}}, "artifacts": {"key": {"any_": ["topics"]}}}
    (table,) = httpx.post(f"{served.prefect_api}/artifacts/filter", json=own).json()
    for ui in "", "/v2":
        page = window.open(f"{served.prefect_api.removesuffix('/api')}{ui}/artifacts/artifact/{table['id']}")
        expect(page.locator("tbody tr")).to_have_count(14)
        assert page.locator("td:nth-child(2)").all_inner_texts()[:3] == markup
        page.close()
