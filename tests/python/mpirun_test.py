"""`plait train` and the examples, with mpirun in front."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import pytest
from checkpoints import save_tiny
from ranks import (
    BINARIES,
    MPIRUN,
    assert_same_weights,
    attempt,
    launched,
    position_of,
    recipe_file,
    require_mpi,
    succeed,
    training,
    write_sentences,
)
from support import COMMAND, data_file

import plait


@pytest.fixture(autouse=True)
def mpi():
    require_mpi()


# At a minibatch of 1 token, each sentence goes alone, so all ranks but one get none.
@pytest.mark.parametrize(("sentences", "minibatch"), [(350, 100), (20, 1)])
def test_two_and_three_ranks_match_one_process(tmp_path, sentences, minibatch):
    command = (*training(tmp_path, sentences), "--minibatch", minibatch)
    alone = json.loads(succeed(1, *command, "--out", tmp_path / "1").stdout)
    assert position_of(tmp_path / "1")["steps"] >= 20
    for ranks in 2, 3:
        done = succeed(
            ranks, *command, "--out", tmp_path / str(ranks), "--tensorboard", tmp_path / f"log{ranks}"
        )
        assert_same_weights(tmp_path / str(ranks), tmp_path / "1")
        # One rank prints and logs, and tells of all.
        result = json.loads(done.stdout)
        assert result["loss"] == pytest.approx(alone["loss"], abs=1e-9)
        assert (result["tokens"], result["error"]) == (alone["tokens"], alone["error"])
        assert result["ranks"] == ranks
        assert done.stderr.count("epoch 1/1") == done.stderr.count(f"{ranks} ranks share") == 1
        assert len(list((tmp_path / f"log{ranks}").iterdir())) == 1


def test_ranks_on_emulated_gpus_match_one_process(tmp_path):
    command = (*training(tmp_path, 40), "--minibatch", 12)
    succeed(1, *command, "--out", tmp_path / "cpu")
    emulator = str(BINARIES / "libplait_cuda_emulator.so")
    succeed(3, *command, "--out", tmp_path / "cuda", "--device", "cuda", PLAIT_CUDA_LIBRARY=emulator)
    assert_same_weights(tmp_path / "cuda", tmp_path / "cpu")


def test_three_ranks_take_two_cards_in_turn():
    code = """if True:
        import plait
        cards = plait.distributed.all_gather(plait.ones(1, device="cuda").__dlpack_device__()[1])
        if plait.distributed.rank() == 0:
            print(*cards.tolist())
    """
    emulator = str(BINARIES / "libplait_cuda_emulator.so")
    assert succeed(3, sys.executable, "-c", code, PLAIT_CUDA_LIBRARY=emulator).stdout.split() == [
        "0",
        "1",
        "0",
    ]


def test_two_ranks_meet_the_rule_of_the_bilstm_recipe(tmp_path):
    files = ("--config", recipe_file("bilstm"), "--train", data_file("atis/atis.train.ctf"))
    runs = []
    for seed in 1, 2, 3:
        done = succeed(2, COMMAND, "train", *files, "--out", tmp_path / str(seed), "--seed", seed, "--json")
        tested = plait.load(tmp_path / str(seed)).evaluate(data_file("atis/atis.test.ctf"))
        runs.append(json.loads(done.stdout) | {"test_error": tested["error"]})
    assert fmean(run["loss"] for run in runs) == pytest.approx(0.3215, abs=0.03)
    assert fmean(run["error"] for run in runs) == pytest.approx(0.058, abs=0.01)
    assert fmean(run["test_error"] for run in runs) <= 0.031 + 0.005


def test_the_cpp_example_reaches_the_recipes_loss_on_two_ranks():
    done = succeed(2, BINARIES / "atis_tagger", data_file("atis/atis.train.ctf"))
    assert json.loads(done.stdout)["loss"] == pytest.approx(0.3215, abs=0.03)


def children_of(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sorted(int(child) for task in tasks for child in (task / "children").read_text().split())


@pytest.mark.parametrize(
    ("victim", "sent", "cause", "window"),
    [
        (0, signal.SIGKILL, "signal 9", 0),
        (1, signal.SIGKILL, "signal 9", 500),
        (1, signal.SIGTERM, "with --resume", 0),
    ],
)
def test_a_stopped_rank_ends_the_job_and_other_ranks_resume_it(tmp_path, victim, sent, cause, window):
    command, model = (*training(tmp_path, 300), "--window", window), tmp_path / "model"
    endless = launched(2, *command, "--out", model, "--checkpoint-seconds", 0, "--epochs", 100_000)
    with subprocess.Popen(endless, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        try:
            assert any("minibatches 5-5" in line for line in job.stderr)
            os.kill(children_of(job)[victim], sent)
            output, errors = job.communicate(timeout=20)
        finally:
            job.terminate()
    assert (job.returncode != 0, output, cause in errors) == (True, "", True), errors
    assert not (model / "plait-model.json").exists()
    assert position_of(model)["steps"] >= 4

    command += ("--epochs", position_of(model)["epochs"] + 2)
    assert "resuming after" in succeed(3 if victim else 1, *command, "--out", model, "--resume").stderr
    succeed(1, *command, "--out", tmp_path / "unbroken")
    # Rounding grows with the steps, but a step that is lost or repeated moves weights by 0.01.
    assert_same_weights(model, tmp_path / "unbroken", tolerance=1e-6)


def with_other_file_on_the_last_rank(tmp_path, other):
    command = (*training(tmp_path, 50), "--out", tmp_path / "model")
    changed = [other if word == tmp_path / "train.jsonl" else word for word in command]
    start = time.monotonic()
    done = attempt(2, *command, ":", "-n", 1, *changed)
    assert done.returncode != 0
    assert time.monotonic() - start < 30
    assert not (tmp_path / "model").exists()
    return done.stderr


def test_bad_input_on_one_rank_ends_the_job_with_its_cause(tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"tokens": ["a", "b"], "tags": ["O"]}\n')
    errors = with_other_file_on_the_last_rank(tmp_path, tmp_path / "bad.jsonl")
    assert f"plait: rank 2: {tmp_path / 'bad.jsonl'}:1: expected 2 tags" in errors


def test_ranks_with_other_data_do_not_train(tmp_path):
    write_sentences(tmp_path / "stale.jsonl", 50, seed=1)
    assert "a run on the data" in with_other_file_on_the_last_rank(tmp_path, tmp_path / "stale.jsonl")


def test_an_error_that_all_ranks_meet_is_told_once(tmp_path):
    done = attempt(3, COMMAND, "train", "--train", tmp_path / "absent.jsonl", "--out", tmp_path / "model")
    assert (done.returncode, done.stderr.count("cannot open")) == (1, 1), done.stderr


def test_a_build_without_mpi_refuses_to_be_a_rank(tmp_path, monkeypatch):
    # A copy of the command has no libplait_mpi.so beside it.
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    (tmp_path / "plait").write_bytes(COMMAND.read_bytes())
    (tmp_path / "plait").chmod(0o700)
    command = (tmp_path / "plait", *training(tmp_path, 20)[1:], "--out", tmp_path / "model")
    for ranks, variables in (
        (2, {}),
        (1, {"SLURM_STEP_NUM_TASKS": "4"}),
        (1, {"PMI_SIZE": "2"}),
        (1, {"PMIX_RANK": "1"}),
    ):
        done = attempt(ranks, *command, **variables)
        assert (done.returncode, "-DPLAIT_MPI=ON" in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "model").exists()
    # A batch script is one process, whatever its job has asked for.
    succeed(1, *command, SLURM_NTASKS="4")
    succeed(1, *command, "--overwrite", SLURM_STEP_NUM_TASKS="4", PLAIT_SINGLE_PROCESS="1")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_launcher_that_sets_only_pmix_variables_starts_a_job(tmp_path, ranks):
    only_pmix = ("bash", "-c", 'unset "${!OMPI_COMM_WORLD_@}"; exec "$@"', "-")
    done = succeed(1, *MPIRUN, "-n", ranks, *only_pmix, *training(tmp_path, 20), "--out", tmp_path / "model")
    assert json.loads(done.stdout).get("ranks", 1) == ranks


@pytest.mark.parametrize(
    "variables", [{}, {"PMI_SIZE": "4"}, {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.7.0"}]
)
def test_a_command_typed_after_srun_pty_is_on_its_own(tmp_path, variables):
    """The shell is Slurm's task. After `set -m` it controls jobs, as it does on a terminal."""
    script = 'export SLURM_TASK_PID=$$; "$@"; exit'
    command = (*training(tmp_path, 20), "--out", tmp_path / "model")
    step = variables | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "40000", "SLURM_PROCID": "0"}
    step |= {"PLAIT_MPI_LIBRARY": str(tmp_path / "absent.so")}
    # A script that srun starts from that terminal inherits its port, and is a rank.
    assert "one of 4 ranks" in attempt(1, "bash", "-c", script, "-", *command, **step).stderr
    succeed(1, "bash", "-c", f"set -m; {script}", "-", *command, **step)
    assert (tmp_path / "model" / "plait-model.json").exists()


def test_a_launcher_that_mpi_does_not_know_is_an_error(tmp_path):
    done = attempt(1, *training(tmp_path, 20), "--out", tmp_path / "model", PMI_SIZE="4")
    assert (done.returncode, "but MPI sees 1" in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("frozen_layers", [0, 1])
def test_ranks_and_emulated_gpus_fine_tune_an_encoder_as_one_process_does(frozen_layers, tmp_path):
    save_tiny(tmp_path / "encoder")
    write_sentences(tmp_path / "train.jsonl", 60)
    # Adam would magnify the rounding of gradients that are nearly 0.
    (tmp_path / "sgd.toml").write_text(f"training.frozen_layers = {frozen_layers}\noptimizer.type = 'sgd'\n")
    command = COMMAND, "train", "--train", tmp_path / "train.jsonl", "--config", tmp_path / "sgd.toml"
    command += "--encoder", tmp_path / "encoder", "--epochs", 1, "--out"
    emulator = str(BINARIES / "libplait_cuda_emulator.so")
    succeed(1, *command, tmp_path / "alone")
    succeed(2, *command, tmp_path / "ranks")
    succeed(1, *command, tmp_path / "cuda", "--device", "cuda", PLAIT_CUDA_LIBRARY=emulator)
    for other in "ranks", "cuda":
        assert_same_weights(tmp_path / other, tmp_path / "alone", 1e-4)
