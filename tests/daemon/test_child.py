from pathlib import Path
from unittest.mock import Mock

from damwatch.daemon import child


def test_a_job_that_starts_together_with_another_still_lowers_its_session(monkeypatch):
    write = Mock(side_effect=[BlockingIOError, BlockingIOError, 2])
    monkeypatch.setattr(Path, "write_text", write)
    child._lower_session_priority()
    assert [call.args for call in write.call_args_list] == [("19",)] * 3
