"""What the service takes and refuses, also from a client that checks nothing itself."""

import hashlib
import io
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from pydantic import ValidationError

from orchestrator.errors import InputError, InvalidValue, UnavailableError
from orchestrator.models.onnx_file import data_files_of, read_onnx
from orchestrator.runs.queue.checks import checks_of
from orchestrator.runs.queue.loading import load_run
from orchestrator.runs.queue.state import QueueState
from orchestrator.spec.submission import Submission
from orchestrator.store.queue.lookup import Found, find_job
from orchestrator.store.queue.uploads import Uploads
from tests.support.stored_modules import stored_run

TINY = "model: {builtin: tiny}\n"


def external(location):
    tensor = numpy_helper.from_array(np.ones(4, "float32"), "w")
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return tensor


def model_with(location=None, place="initializer"):
    x, y = (helper.make_tensor_value_info(name, 1, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y])
    weight = external(location) if location else numpy_helper.from_array(np.ones(4, "f"), "w")
    if place == "initializer":
        graph.initializer.append(weight)
    elif place == "sparse":
        graph.sparse_initializer.add().values.CopyFrom(weight)
    else:
        inner = helper.make_graph([], "inner", [], [], [weight])
        value = {"tensors": [weight], "graphs": [inner], "graph": inner}[place]
        graph.node[0].attribute.append(helper.make_attribute("extra", value))
    return helper.make_model(graph).SerializeToString()


def torch_file(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(f"model/{member}", "")
    return buffer.getvalue()


@pytest.fixture
def send(intake):
    def send(files, user="ann", work=None, **fields):
        files = {n: each.encode() if isinstance(each, str) else each for n, each in files.items()}
        hashes = {name: hashlib.sha256(each).hexdigest() for name, each in files.items()}
        request = Submission(
            work={"kind": "run", "file": next(iter(files), "none"), **(work or {})}
            if "kind" not in (work or {})
            else work,
            files={n: {"sha256": hashes[n], "size": len(each)} for n, each in files.items()},
            documents=[name for name in files if name.endswith(".yaml")],
            **fields,
        )
        return intake.send(request, {hashes[name]: each for name, each in files.items()}, user)

    return send


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("model: {python: 'net.py:load'}", r"job\.yaml:1: .*`python:` model"),
        ("model: {path: 'hf://some/where/net.onnx'}", "downloads no model"),
        (f"{TINY}tuning: {{compiler: cc}}", r"job\.yaml:2: .*`compiler`"),
        (f"{TINY}target: llvm -cl-opt=-stats", r"job\.yaml:2: .*cl-opt"),
        (f"{TINY}devices: [{{key: rpi4, target: 'opencl --host=\"llvm -libs=x\"'}}]", "libs"),
        ("jobs: a.yaml\nnotify: {command: 'true'}", r"job\.yaml:2: .*`command`"),
        ("jobs: a.yaml\nnotify: {webhook: 'http://127.0.0.1:1/'}", "`webhook`"),
        ("jobs: a.yaml\nnotify: {webhook_env: HOME}", "may not read the service's variable HOME"),
        ("jobs: a.yaml\nnotify: {webhook_env: ORCHESTRATE_NOTIFY_X}", "is not set"),
        ("jobs: [a.yaml, code.yaml]", r"code\.yaml:1: .*`python:` model"),
        ("matrix: {models: [{python: 'net.py:load'}]}", "`python:` model"),
        ("matrix: {models: tiny, tuning: {compiler: cc}}", "`compiler`"),
        ("stages: []", "is a pipeline"),
        (f"{TINY}devices: nowhere", r"job\.yaml:2: .*no device in the inventory"),
        (f"{TINY}tuning: {{trials: 5001}}", r"job\.yaml:2: .*5,001 trials, and the limit is 5,000"),
        (f"{TINY}tuning: {{time: 3h}}", "the budget is 3h, and the limit is 2h"),
        ("jobs: a.yaml\ntime: 3h", r"job\.yaml:2: the budget is 3h"),
    ],
)
def test_even_an_admin_is_refused_before_any_large_file_is_sent(send, intake, text, refusal):
    others = {"a.yaml": TINY, "code.yaml": "model: {python: 'net.py:load'}", "net.py": "large"}
    with pytest.raises(InputError, match=f"^(?!/).*{refusal}|^{refusal}"):
        send({"job.yaml": text, **others}, "admin")
    assert b"large" not in intake.uploaded
    assert not intake.database.query("SELECT * FROM submissions")


@pytest.mark.parametrize(
    "text",
    [
        "model: {path: PATH}",
        "model: {builtin: tiny, samples: PATH}",
        "model: {builtin: tiny, samples: a.npy, labels: PATH}",
        "model: {builtin: tiny, samples: a.npy, classes: PATH}",
        "model: {builtin: tiny, inputs: {input: {file: PATH}}}",
        "model: {builtin: tiny}\nmeasure: {baseline: {library: PATH}}",
        "jobs: [PATH]",
        "matrix: {models: [PATH]}",
    ],
)
def test_no_key_reaches_outside_the_upload_or_shows_what_is_there(send, tmp_path, text):
    (secret := tmp_path / "secret.npy").write_text("x")
    for path, aliases in [
        (secret, {}),
        (tmp_path / "absent.npy", {}),
        ("../../../../secret.npy", {}),
        ("a.npy", {"./a.npy": str(secret)}),
    ]:
        with pytest.raises(InputError, match=r"job\.yaml:\d: .* is outside the upload") as refusal:
            files = {"job.yaml": text.replace("PATH", str(path)), "a.npy": ""}
            send(files, "admin", aliases=aliases)
        assert "Did you mean" not in str(refusal.value)


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", "a//b", "a\0b", ""])
def test_a_name_that_leaves_the_upload_is_refused(send, name):
    with pytest.raises(ValidationError, match="relative path"):
        send({"job.yaml": TINY, name: "x"})


def test_a_name_cannot_be_a_file_and_a_folder(send):
    with pytest.raises(InputError, match="cannot store 'a/b'"):
        send({"job.yaml": TINY, "a": "x", "a/b": "y"})


@pytest.mark.parametrize("member", ["constants.pkl", "archive_format", "data.pkl"])
@pytest.mark.parametrize("name", ["net.pt", "net.onnx", "net"])
def test_a_pytorch_file_is_refused_whatever_it_is_called(send, member, name):
    with pytest.raises(InputError, match="PyTorch"):
        send({name: torch_file(member)}, "admin")


@pytest.mark.parametrize("place", ["initializer", "sparse", "tensors", "graphs", "graph"])
def test_external_data_must_be_in_the_upload_wherever_the_tensor_is(send, tmp_path, place):
    (secret := tmp_path / "secret").write_bytes(bytes(16))
    for location in (str(secret), "../secret"):
        with pytest.raises(InputError, match="external data outside"):
            send({"net.onnx": model_with(location, place)})
        (path := tmp_path / "net.onnx").write_bytes(model_with(location, place))
        with pytest.raises(InvalidValue, match="outside the model's folder"):
            read_onnx(path)
    with pytest.raises(InputError, match=r"needs the external data 'w\.data'"):
        send({"net.onnx": model_with("w.data", place)})
    assert send({"net.onnx": model_with("w.data", place), "w.data": bytes(16)}).id == "job-1"


def test_a_model_that_cannot_be_checked_to_its_end_is_refused(send):
    whole, unknown_group = model_with(), b"\xa3\x06\xa4\x06"
    later_zip = torch_file("a").replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff")
    for content in (whole[:40], whole + unknown_group, b"\xff" * 64, bytes(999), later_zip):
        with pytest.raises(InputError, match="cut short"):
            send({"net.onnx": content})


def test_a_baseline_is_sent_no_file_that_its_model_merely_mentions(tmp_path):
    model = onnx.load_model_from_string(model_with())
    model.graph.initializer[0].external_data.add(key="location", value=str(tmp_path / "secret"))
    assert data_files_of(model) == []
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    model.graph.initializer[0].external_data.add(key="location", value="w.data")
    with pytest.raises(ValueError, match="outside the model's folder"):
        data_files_of(model)


def test_jobs_share_a_run_only_if_they_are_checked_alike(send, intake, tmp_path):
    def checks(keys, **files):
        request = send({"job.yaml": f"model: {{builtin: tiny{keys}", **files}, "admin").request
        intake.limit(queue=99, queue_per_user=99)
        Uploads(intake.database.home).lay_out(request.files, root := tmp_path / request.digest)
        job = load_run(request, request.work, root, intake.inventory, is_admin=True)
        return checks_of(job, request, root)

    assert checks("}\ntuning: {trials: 9}\nmeasure: {repeat: 9}") == []
    samples = checks(", samples: here}", **{"here/a.npy": "1"})
    assert checks(", samples: there}", **{"there/a.npy": "1", "other": "2"}) == samples
    different = [
        samples,
        checks(", samples: here}", **{"here/a.npy": "2"}),
        checks(", samples: here, labels: a.csv}", **{"here/a.npy": "1", "a.csv": ""}),
        checks(", inputs: {input: {range: [0, 9]}}}"),
        checks("}\nverify: {rtol: 0}"),
        checks("}\nverify: {max_accuracy_drop: 1%}"),
    ]
    assert all(different) and len(set(map(repr, different))) == len(different)


def test_a_name_cannot_take_over_an_id(send, intake):
    run = stored_run(intake.database, "net", b"weights")
    for name in (run.id, "job-9"):
        send({"job.yaml": f"{TINY}name: {name}"}, "bob")
    assert find_job(intake.database, run.id, "ann") == Found(None, run)
    with pytest.raises(InputError, match="no job or run 'job-9'"):
        find_job(intake.database, "job-9", "ann")


def test_a_job_whose_run_is_busy_is_not_due(send, intake):
    run, job = stored_run(intake.database, "net", b"weights"), send({"job.yaml": TINY})
    job.begin_attempt()
    job.wait_for_run(run.id)
    with run.lock.held():
        assert QueueState.read(intake.database).due == []
    assert [each.has_started for each in QueueState.read(intake.database).due] == [False]


@pytest.mark.parametrize(
    ("files", "work"),
    [
        ({"job.yaml": f"{TINY}measure: {{baseline: {{library: a.so}}}}", "a.so": "ELF"}, None),
        ({"a.so": "ELF"}, {"kind": "bench", "modules": ["./a.so"]}),
        ({"a.onnx/module.so": "ELF"}, {"kind": "bench", "modules": ["./a.onnx"]}),
    ],
)
def test_only_an_admin_may_send_native_code(send, intake, files, work):
    with pytest.raises(InputError, match="native code, which the service takes only from an admin"):
        send(files, work=work)
    assert b"ELF" not in intake.uploaded
    assert send(files, "admin", work=work).row["status"] == "queued"


def test_a_bench_reads_only_uploads_and_is_short_by_its_budget(send, tmp_path):
    def bench(**keys):
        work = {"kind": "bench", "modules": ["./net.onnx"], **keys}
        return send({"net.onnx": model_with(), "x.npy": "x"}, "admin", work=work).row

    secret = str(tmp_path / "secret.npy")
    for keys in ({"modules": [secret]}, {"inputs": [secret]}, {"inputs": [f"x={secret}"]}):
        with pytest.raises(InputError, match="outside the upload"):
            bench(**keys)
    with pytest.raises(InputError, match=r"no job or run 'devices\.yaml'"):
        bench(modules=["devices.yaml"])
    with pytest.raises(InputError, match="the limit is 2h"):
        bench(duration="3h")
    assert bench(inputs=["x=./x.npy", "y=1x4"])["is_short"]
    assert not bench(duration="1h")["is_short"]
    assert not bench(repeat=10_000)["is_short"]


def test_limits_on_uploads_and_on_the_queue_come_before_any_upload(send, intake):
    intake.limit(upload_bytes=100, queue=3, queue_per_user=2)
    with pytest.raises(InputError, match="101 bytes, and the limit is 100"):
        send({"net.onnx": bytes(101)})
    assert intake.uploaded == []
    for user, trials in [("ann", 1), ("ann", 2), ("ann", 2)]:
        send({"job.yaml": TINY}, user, work={"trials": trials})
    with pytest.raises(UnavailableError, match="you have 2 jobs in the queue"):
        send({"job.yaml": TINY})
    send({"job.yaml": TINY}, "bob")
    with pytest.raises(UnavailableError, match="the queue is full"):
        send({"other.yaml": f"{TINY}#"}, "cy")
    assert intake.uploaded == [TINY.encode()]


def test_a_repeated_request_makes_no_second_job(send):
    first = send({"job.yaml": TINY}, key="one")
    assert send({"job.yaml": TINY}, key="two") == first
    assert send({"job.yaml": TINY}, "bob", key="one") != first
    first.cancel("ann")
    assert send({"job.yaml": TINY}, key="one") == send({"job.yaml": TINY}, key="two") == first
    assert send({"job.yaml": TINY}, key="three") != first


def test_the_client_brings_every_file_however_its_path_is_written(intake, tmp_path, monkeypatch):
    for folder in ("jobs", "real", "models", "user/data/cat", "user/data/dog"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "models/net.onnx").write_bytes(model_with("w.data"))
    (tmp_path / "models/w.data").write_bytes(bytes(16))
    (tmp_path / "models/unrelated.txt").write_text("private")
    for name in ("cat/é 1.npy", "dog/2.npy", "notes.txt"):
        (tmp_path / "user/data" / name).write_text(name)
    (tmp_path / "real/classes.txt").write_text("cat\ndog\n")
    keys = f"path: {tmp_path}/models/net.onnx, samples: ~/data, classes: ../real/classes.txt"
    (tmp_path / "real/a.yaml").write_text(f"model: {{{keys}}}")
    (tmp_path / "jobs/linked").symlink_to(tmp_path / "real")
    (night := tmp_path / "jobs/night.yaml").write_text("jobs: linked/a.yaml")

    request = intake.submit(night).request
    Uploads(intake.database.home).lay_out(request.files, root := tmp_path / "elsewhere")
    [member] = load_run(request, request.work, root, intake.inventory, is_admin=False).members
    model = member.job.model
    assert read_onnx(model.path).graph.initializer[0].raw_data == bytes(16)
    assert all(path.is_relative_to(root) for path in (model.path, model.samples, model.classes))
    assert (model.samples / "cat/é 1.npy").read_text() == "cat/é 1.npy"
    assert (
        sorted(each.name for each in model.samples.iterdir()) == ["cat", "dog"]
        and b"private" not in intake.uploaded
    )

    count = len(intake.uploaded)
    intake.submit(tmp_path / "models/net.onnx", "bob")
    assert len(intake.uploaded) == count


def test_the_client_never_sends_a_webhook(intake, tmp_path):
    (path := tmp_path / "night.yaml").write_text(
        "matrix: {models: tiny}\nnotify: {webhook: 'https://chat.invalid/s3cret'}"
    )
    with pytest.raises(InputError, match=r"night\.yaml:2: .*refuses a `webhook`") as refusal:
        intake.submit(path)
    assert intake.uploaded == [] and "s3cret" not in str(refusal.value)
