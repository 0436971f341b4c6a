from types import SimpleNamespace

from nqtm.base.progress import MODELS, in_lines, progress, showing_progress


def test_a_log_hears_of_each_model_and_of_other_work_only_after_a_silence(monkeypatch):
    clock, lines = SimpleNamespace(now=0), []
    monkeypatch.setattr("nqtm.base.progress.time", SimpleNamespace(monotonic=lambda: clock.now))
    with showing_progress(in_lines(lines.append, 30)), progress(MODELS, 2) as one_model:
        with progress("Training", 4) as one_epoch:
            for clock.now in (20, 40, 60, 65):
                one_epoch(1)
        one_model(1)
    assert lines == [f"{MODELS}: 0 of 2", "Training: 50%, after 0:00:40", f"{MODELS}: 1 of 2, after 0:01:05"]
