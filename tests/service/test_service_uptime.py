"""The service through switches, damage, overload, signals and kills."""

import asyncio
import json
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

import pytest

import streamhier
from streamhier.formats.feedback import Decision, append_lines, line_of
from streamhier.memory import Limit
from streamhier.prediction.choice import Selection
from streamhier.progress import WARNINGS_ONLY
from tests.helpers.basics import H, T, read_jsonl, write
from tests.helpers.serving import httpx, serving, train_on, wait_for

# isort: split
from streamhier.service import budget, projects, work
from streamhier.service.metrics import Metrics
from streamhier.service.problems import Refusal

SUGGEST = "/v1/projects/model/suggest"


def train_for(folder, label, name):
    """A model that gives the text "plum" this label."""
    return train_on(folder, write(folder / "train.csv", "text,labels\n" + f"plum,{label}\nsaw,tools\n" * 20), name=name)


@contextmanager
def clients(server, ask):
    """Eight clients that call `ask(http, number)` without pause. Any failure of theirs fails the test."""
    stopping, numbers = threading.Event(), count()

    def run():
        with server.client() as http:
            while not stopping.wait(0.005):
                ask(http, next(numbers))

    with ThreadPoolExecutor(8) as threads:
        futures = [threads.submit(run) for _ in range(8)]
        try:
            yield
        finally:
            stopping.set()
    for future in futures:
        future.result()


def damage(store):
    if store.is_file():
        store.write_bytes(store.read_bytes()[:-2000])
    for chunk in store.glob("**/keys/c.0"):
        chunk.write_bytes(b"damaged")


def remove(store):
    store.unlink() if store.is_file() else shutil.rmtree(store)


@pytest.mark.parametrize("name", ["model.zarr", "model.h5"])
def test_no_request_fails_while_the_model_is_replaced_and_damaged(tmp_path, name):
    store, seen = train_for(tmp_path, "first", name), []

    def ask(http, _):
        response = http.post(SUGGEST, data={"text": "plum", "limit": 1})
        assert response.status_code == 200, response.text
        seen.append(response.json()["results"][0]["uri"])

    def wait_for_answers(label):
        n_before = len(seen)
        wait_for(lambda: len(seen) > n_before + 30 and set(seen[-30:]) == {label})

    with serving(tmp_path, "--model", name, "--threads", 2) as server, clients(server, ask):
        wait_for_answers("first")
        train_for(tmp_path, "second", name)
        wait_for_answers("second")
        damage(broken := train_for(tmp_path, "broken", f"broken-{name}"))
        damage(store)
        remove(store)
        broken.rename(store)
        wait_for(lambda: "damaged" in (server.state()["fault"] or ""))
        wait_for_answers("second")
        assert server.metric('streamhier_model_stale{project="model"}') == 1
        remove(store)
        train_for(tmp_path, "third", f"third-{name}").rename(store)
        wait_for_answers("third")
        assert wait_for(lambda: server.state()["fault"] is None)
    assert set(seen) == {"first", "second", "third"}


def test_under_a_tight_limit_the_old_model_goes_first_and_comes_back_if_the_new_one_fails(tmp_path, monkeypatch):
    store = train_for(tmp_path, "first", "model.zarr")
    monkeypatch.setattr(budget, "loaded_bytes", lambda _: 1 << 40)  # so that the weights stay on the disk
    served = projects.Projects([str(store)], Limit(500_000_000), 1, None, None, WARNINGS_ONLY)
    served.budget = replace(served.budget, model_room_bytes=served.projected_bytes * 3 // 2)
    project, load, held_while_loading = served["model"], served.load, []

    def best():
        with project.using() as model:
            return model.labeller.taxonomy.ids[model.label(["plum"], Selection(top_k=1)).categories[0]]

    def failing_once(snapshot, plan):
        held_while_loading.append(project.model)
        if len(held_while_loading) == 1:
            raise ValueError("unusable")
        return load(snapshot, plan)

    remove(store)
    assert not project.facts.weights_in_memory and best() == "first"
    train_for(tmp_path, "second", "model.zarr")
    monkeypatch.setattr(served, "load", failing_once)
    with pytest.raises(streamhier.StoreError, match="unusable"):
        served.refresh(project)
    assert best() == "first"
    wait_for(lambda: served.refresh(project) or best() == "second")
    assert held_while_loading == [None] * 3


def test_waiting_requests_are_one_batch_in_which_only_the_bad_one_fails_and_a_full_queue_refuses(tmp_path):
    store = train_on(tmp_path, write(tmp_path / "t.txt", T), write(tmp_path / "h.txt", H))
    served = projects.Projects([str(store)], Limit(500_000_000), 1, None, None, WARNINGS_ONLY)

    async def outcomes(texts):
        def best(model, ranking):
            return model.labeller.taxonomy.ids[ranking.categories[0]]

        queue = work.WorkQueue(1, metrics := Metrics(served), WARNINGS_ONLY)
        asked = [queue.label(served["model"], [text], Selection(top_k=1), best) for text in texts]
        gathered = asyncio.gather(*asked, return_exceptions=True)
        await asyncio.sleep(0)  # all are queued before the worker starts
        with queue:
            results = [one.status if isinstance(one, Refusal) else one for one in await gathered]
        return results, metrics.registry.get_sample_value("streamhier_batch_requests_count")

    assert asyncio.run(outcomes(["1:1", "3:1"] * 128 + ["2:1"])) == (["10", "12"] * 128 + [503], 1)
    assert asyncio.run(outcomes(["1:1", "x", "2:1"]))[0] == ["10", 400, "11"]


def test_the_limit_holds_under_the_largest_requests_and_a_switch(tmp_path):
    train_for(tmp_path, "first", "model.zarr")
    words, statuses = random.Random(0), []
    with serving(tmp_path, "--mem-limit", "400M") as server:
        largest = server.http.get("/api/projects").json()["largest_body_bytes"]
        text = " ".join(words.randbytes(5).hex() for _ in range((largest - 100) // 11))

        def ask(http, number):
            response = http.post("/api/projects/model/explain", json={"text": text if number % 2 else "plum"})
            statuses.append((number % 2, response.status_code))

        with clients(server, ask):
            train_for(tmp_path, "second", "model.zarr")
            wait_for(lambda: server.metric('streamhier_model_switches{project="model"}') and (1, 200) in statuses)
        assert set(statuses) == {(0, 200), (1, 200), (1, 503)}
        assert server.http.post(SUGGEST, data={"text": "x" * largest}).status_code == 413
        assert server.peak_bytes < 400e6


def test_sigterm_finishes_a_request_that_has_begun(tmp_path):
    train_for(tmp_path, "first", "model.zarr")
    with serving(tmp_path) as server:
        address = "127.0.0.1", int(server.url.rpartition(":")[2])

        def is_closed():
            with suppress(ConnectionError), socket.create_connection(address):
                return False
            return True

        with socket.create_connection(address) as connection, connection.makefile("rb") as answer:
            head = "Host: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\nExpect: 100-continue"
            connection.sendall(f"POST {SUGGEST} HTTP/1.1\r\n{head}\r\nContent-Length: 9\r\n\r\n".encode())
            assert b"100 Continue" in answer.readline()
            server.process.terminate()
            wait_for(is_closed)
            connection.sendall(b"text=plum")
            assert b'{"results":[{"uri":"first"' in answer.read()
        assert server.process.wait() == 0


def test_a_kill_while_saving_loses_no_confirmed_decision(tmp_path):
    train_for(tmp_path, "fruit", "model.zarr")
    file, confirmed = tmp_path / "feedback.jsonl", []

    def save(http, _):
        document = {"id": f"d{next(ids)}", "text": "mellow quince " * 500, "labels": ["fruit"]}
        with suppress(httpx.TransportError):
            http.post("/api/projects/model/feedback", json={"documents": [document]}).raise_for_status()
            confirmed.append(document["id"])

    ids = count()
    for n_wanted in (15, 40):
        with serving(tmp_path, "--feedback", file) as server, clients(server, save):
            wait_for(lambda n_wanted=n_wanted: len(confirmed) >= n_wanted)
            server.process.kill()
        whole_lines = file.read_bytes().split(b"\n")[:-1]
        assert set(confirmed) <= {json.loads(line)["id"] for line in whole_lines}
        if file.read_bytes().endswith(b"\n"):  # a kill seldom lands inside one write
            with file.open("ab") as end:
                end.write(whole_lines[0][:4096])
    streamhier.update(file, corpus=tmp_path / "corpus.zarr", model=tmp_path / "model.zarr", threads=1)
    assert streamhier.load_model(tmp_path / "model.zarr").predict("mellow quince").labels[0] == "fruit"


def test_the_next_decision_replaces_a_line_torn_anywhere_and_keeps_the_users_own(tmp_path):
    line, file = line_of(Decision("a", "säw", ["tools"]), ["tools"]), tmp_path / "feedback.jsonl"
    for length in range(1, len(line)):
        file.write_bytes(line + line[:length] + b"\0" * (length % 2))
        append_lines(file, lambda: [line_of(Decision("b", "plum", []), [])])
        assert [row["id"] for row in read_jsonl(file)] in (["a", "b"], ["a", "a", "b"])
    write(file, '{"text": "typed by hand", "labels')
    append_lines(file, lambda: [line_of(Decision("b", "plum", []), [])])
    assert file.read_text().startswith('{"text": "typed by hand", "labels\n{"saved"')
