NEWS = "date,headline\n2024-03-01,Fog lifts [bold]now\n12 hours ago,Bridge opens\n2024-03-02,\n"


def test_ingest_says_what_it_took_and_what_it_could_not(call, write):
    said = call("ingest", write("a.csv", NEWS)).stdout
    for fact in ("read 3, added 2, duplicates 0, rejected 1", "text from 'headline', dates from 'date'", "1 relative"):
        assert fact in said
    first, second = call.json("headlines", "--limit", 0)
    assert (first["published"], second["published"]) == ("2024-03-01T00:00:00+00:00", None)
    assert "Fog lifts [bold]now" in call("headlines").stdout
    assert [(row["line"], row["reason"]) for row in call.json("headlines", "--rejected")] == [(4, "no text")]
    assert "no text" in call("headlines", "--rejected", "--source", "a.csv").stdout


def test_forget_says_how_many_and_needs_a_yes(call, write):
    call("ingest", write("a.csv", NEWS))
    assert "--pattern" in call.refusal("forget")
    assert "no regular expression" in call.refusal("forget", "--pattern", "(")
    assert "no source" in call.refusal("forget", "--source", "b.csv")
    assert "--yes" in call.refusal("forget", "--pattern", "fog")
    assert call.json("forget", "--pattern", "fog", "--dry-run") == {"matched": 1, "removed": 0}
    assert "1 of 2 headlines match" in call("forget", "--pattern", "fog", "--yes").stderr
    assert [row["text"] for row in call.json("headlines")] == ["Bridge opens"]


def test_saved_sources_are_polled_shown_and_removed(call, write, server, rss, workspace):
    assert "nqtm sources add" in call.refusal("ingest")
    path, good = write("a.csv", NEWS), server.serve("/good", rss("Rain is due"))
    dead = server.serve("/dead", (500, {}, b"")) + "?key=hunter2x9"
    assert "hunter2x9" not in call("sources", "add", "a.csv", good, dead).stdout
    assert workspace.settings().sources == (path, good, dead)
    assert {source["status"] for source in call.json("sources", "list")} == {"not read yet"}
    assert call.json("ingest")["added"] == 3
    status = call.json("status")
    assert status["store"]["headlines"] == 3
    assert [(source["status"], source["headlines"]) for source in status["sources"]] == [
        ("ok", 2),
        ("ok", 1),
        ("failing", 0),
    ]
    assert "HTTP 500" in call("status").stdout
    call("ingest", dead, status=1)
    call("ingest", dead, status=1)
    (problem,) = call.json("status", status=1)["problems"]
    assert "3× in a row" in problem and "HTTP 500" in problem and "hunter2x9" not in problem
    call("sources", "remove", status["sources"][2]["source"], "a.csv")
    assert workspace.settings().sources == (good,)
    assert {source["status"] for source in call.json("status")["sources"]} == {"ok"}
    assert "none of the saved" in call.refusal("sources", "remove", "a.csv")


def test_commands_that_read_create_no_workspace(call, workspace):
    assert call.json("headlines") == call.json("sources", "list") == []
    assert call.json("forget", "--ingest", "last", "--yes")["removed"] == call.json("gc")["cache_bytes"] == 0
    assert call.json("status", status=1)["problems"] == [f"There is no workspace at {workspace.root}."]
    assert not workspace.root.exists()
