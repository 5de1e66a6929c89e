"""Composition and validation of a run's settings."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import pytest
from runs import THEORIES, run_in_process

from thinc_humor.cli.main import main
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.harness.config import AblationConfig, validate_config
from thinc_humor.harness.experiments.experiment import build_experiment
from thinc_humor.harness.overrides import merge_overrides, reject_unused_overrides
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import ROOT, read_yaml

DEFAULT_THEORIES = [*THEORIES, "benign_violation", "script_opposition"]
COMBINABLE_GROUPS = ("benchmark", "ebm", "ensemble", "executor", "proxies", "theories", "tools")
HYPOTHESIS = "proxies.hypotheses.color"
CUSTOM_EXPERIMENT = "+experiments.mine={_target_:thinc_humor.harness.experiments.run.Run}"


def list_options(directory):
    return [path.stem for path in sorted((ROOT / directory).glob("*.yaml"))]


OPTION_COMBINATIONS = [
    "tools=onepass proxies=extended theories=extended ebm=quick ensemble=stacked executor=local "
    "benchmark=roberta",
    "tools=paper proxies=paper theories=paper ebm=paper ensemble=soft_vote benchmark=roberta_large",
    "tools=onepass_large proxies=widest theories=classic ensemble=joint benchmark=cnn",
    "tools=onepass_xl proxies=endings benchmark=cnn_single +sweep=ebm",
    "executor=ray benchmark=none",
]


@pytest.fixture(scope="module")
def default_plan():
    return compose_plan("benchmark=none")


@pytest.fixture
def compose_jobs(tmp_path, monkeypatch):
    """Return a function that runs a command up to its plans, and returns them."""

    def compose_jobs(*arguments):
        plans = []
        monkeypatch.setattr("thinc_humor.harness.launch.execute_plan", lambda plan, *_: plans.append(plan))
        main(["run", *arguments])
        return plans

    monkeypatch.chdir(tmp_path)
    return compose_jobs


@pytest.mark.parametrize(
    "overrides", [*OPTION_COMBINATIONS, *(f"+experiment={name}" for name in list_options("experiments"))]
)
@pytest.mark.integration
def test_options_compose_to_a_plan(overrides):
    if "executor=ray" in overrides and not find_spec("ray"):
        pytest.skip("requires Ray")
    plan = compose_plan(*overrides.split())
    assert plan.detector_config.theories and plan.baselines and build_experiment(plan)


def test_option_combinations_cover_every_option():
    options = {f"{group}={name}" for group in COMBINABLE_GROUPS for name in list_options(f"conf/{group}")}
    assert options | {"+sweep=ebm"} == set(" ".join(OPTION_COMBINATIONS).split())


def test_every_dataset_option_gives_a_plan(default_plan):
    names = list_options("conf/dataset")
    overrides = [f"+dataset@survey.{name}={name}" for name in names]
    datasets = compose_config(*overrides, "survey.file.path=a.csv").survey
    assert list(datasets) == names
    for dataset in datasets.values():
        assert default_plan.child({}, dataset=dataset).baselines


def test_every_concept_corpus_has_a_source_and_checksums(tmp_path, monkeypatch):
    recipes = []
    monkeypatch.setattr("thinc_humor.heads.training.train_heads", lambda recipe, *_: recipes.append(recipe))
    monkeypatch.chdir(tmp_path)
    main(["heads"])
    [recipe] = recipes
    names = {
        name for concept in recipe.concepts.values() for name in [*concept.corpora, concept.test] if name
    }
    assert {*names, recipe.treebank.name} == set(list_options("conf/dataset/concepts"))
    for corpus in (recipe.treebank, *(recipe.corpora[name] for name in names - {"written"})):
        assert corpus.licence and corpus.credit
        assert all(len(file.sha256) == 64 and file.get_url(corpus.url) for file in corpus.files)


def test_paper_proxies_select_the_papers_method_unless_overridden(default_plan):
    config = compose_config("dataset=semeval", "proxies=paper")
    assert config.theories.names == THEORIES
    assert config.ebm.interactions == "all"
    assert (config.ensemble.method, config.dataset.dev_weight) == ("soft_vote", 1)
    joint_config = compose_config("proxies=paper", "ensemble=joint")
    assert (joint_config.ensemble.method, joint_config.threshold) == ("joint", 0.5)
    assert default_plan.config.threshold is None


def test_default_theories_have_few_terms(default_plan, bundled_detector):
    ebms = bundled_detector.model_.primary_submodel.ebms
    assert max(len(ebm.arrays["pairs"]) for ebm in ebms.values()) <= 30
    assert max(map(len, default_plan.detector_config.theories.values())) <= 80
    assert default_plan.config.ebm.interactions <= 30


@pytest.mark.parametrize("theory", DEFAULT_THEORIES)
def test_every_theory_has_both_ablations(default_plan, theory):
    def get_remaining_theories(option):
        ablation = validate_config(AblationConfig, read_yaml(ROOT / f"conf/ablation/{option}.yaml"))
        return list(default_plan.child({}, ablation=ablation).detector_config.theories)

    assert get_remaining_theories(f"only_{theory}") == [theory]
    assert get_remaining_theories(f"no_{theory}") == [name for name in DEFAULT_THEORIES if name != theory]


def test_drops_add_to_an_ablation_and_appear_in_the_run_name():
    drops = ["drop.theories=[superiority]", "drop.series=[anger]"]
    plan = compose_plan("proxies=paper", "+ablation=no_relief", *drops, "seed=2")
    proxy_counts = {name: len(proxies) for name, proxies in plan.detector_config.theories.items()}
    assert proxy_counts == {"incongruity": 42, "surprise_disambiguation": 36}
    assert build_experiment(plan).get_run_name(plan) == "sample/no_relief+no_superiority+no_anger/seed2"


def test_roberta_large_has_the_papers_hyperparameters():
    benchmark = compose_plan("benchmark=roberta_large").baselines["benchmark"]
    assert (benchmark.learning_rate, benchmark.weight_decay) == (2e-5, 0.01)
    assert (benchmark.batch_size, benchmark.epochs) == (16, 10)
    assert (benchmark.model, benchmark.frozen_layers) == ("FacebookAI/roberta-large", 0)


@pytest.mark.parametrize(
    ("overrides", "expected_name"),
    [
        ("checkup=true", "checkup"),
        ("ablations.seeds=[0]", "ablations"),
        ("+dataset@survey.mine=sample", "survey"),
        ("+robustness={model:bundled}", "robustness"),
        ("+reception.rows.train=50", "rjokes"),
        (CUSTOM_EXPERIMENT, "mine"),
    ],
)
def test_section_selects_its_experiment_and_a_child_is_a_plain_run(
    compose_jobs, toy_arguments, overrides, expected_name
):
    [plan] = compose_jobs(*toy_arguments, overrides)
    assert plan.experiment_name == expected_name
    assert plan.child({}).experiment_name == "run"
    assert plan.child({}).cache is plan.cache


def test_null_custom_experiment_is_not_run(default_plan):
    assert replace(default_plan.config, experiments={"mine": None}).select_experiment()[0] == "run"


def test_multirun_mode_can_be_set_in_yaml(compose_jobs, tmp_path):
    (tmp_path / "experiment").mkdir()
    settings = {"hydra": {"mode": "MULTIRUN", "sweeper": {"params": {"seed": "3,4"}}}}
    (tmp_path / "experiment/seeds.yaml").write_text(f"# @package _global_\n{json.dumps(settings)}")
    plans = compose_jobs("+experiment=seeds", "--config-dir", ".", "benchmark=none")
    assert [plan.config.seed for plan in plans] == [3, 4]


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        ("--cfg job --package report", "format: svg"),
        ("--hydra-help", "--multirun"),
        ("--info searchpath", "structured://"),
    ],
)
def test_hydra_flag_prints_and_runs_no_job(compose_jobs, toy_arguments, capsys, flags, expected_text):
    arguments = [] if flags == "--hydra-help" else toy_arguments
    assert compose_jobs(*arguments, *flags.split()) == []
    assert expected_text in capsys.readouterr().out


def test_later_override_replaces_an_earlier_one_with_any_prefix():
    merged = merge_overrides(["seed=1", "+ablation=no_relief", "~tools.x"], ["+ablation=placebo", "seed=2"])
    assert merged == ["~tools.x", "+ablation=placebo", "seed=2"]


def test_unused_override_check_matches_whole_key_components():
    overrides = ["datasets=1", "+dataset@survey.mine=sample", "~dataset.limit", "benchmark=none"]
    reject_unused_overrides(overrides, "here", ["dataset", "benchmark"], allowed=["benchmark=none"])
    with pytest.raises(InputError, match=r"dataset\.limit has no effect here"):
        reject_unused_overrides(["++dataset.limit=5"], "here", ["dataset"])


def assert_run_is_rejected(directory, monkeypatch, arguments, expected_parts):
    monkeypatch.setattr("thinc_humor.harness.tracking.track_run", None)
    with pytest.raises(SystemExit) as raised:
        run_in_process(directory, *arguments)
    for part in expected_parts:
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("overrides", "expected_parts"),
    [
        ("dataset=semval", ["semval", "sample", "semeval"]),
        ("+ablation=no_releif", ["no_releif", "only_relief"]),
        ("+experiment=tabel1", ["table1"]),
        ("ablation=no_relief", ["+ablation=no_relief"]),
        ("datset=semeval", ["Did you mean 'dataset'?"]),
        ("+ablaton=no_relief", ["Did you mean 'ablation'?"]),
        ("ebm.max_binz=3", ["Did you mean 'ebm.max_bins'?", "ebm.outer_bags"]),
        ("benchmark=roberta benchmark.epoch=3", ["benchmark.epochs"]),
        ("benchmark=roberta +benchmark.epoch=3", ["epochs", "batch_size"]),
        ("ebm.max_bins=many", ["ebm.max_bins", "many"]),
        ("ebm.max_bins=1", ["at least 3"]),
        ("ebm.interactions=0.5", ["ebm.interactions", "'all'"]),
        ("hardware.precision=int4", ["bf16, fp32, int8"]),
        ("drop.theories=[releif]", ["Did you mean 'relief'?", "superiority"]),
        ("drop.theories=relief", ["drop.theories"]),
        ("drop.series=[rage]", ["animal", "weather"]),
        (f"drop.theories=[{','.join(THEORIES)}]", ["No theory is left"]),
        ("theories.names=[irony]", ["irony", "incongruity"]),
        (f"{HYPOTHESIS}.series=colour", ["colour", "no tool", "color"]),
        (f"{HYPOTHESIS}.proxies.peak=up", ["color_peak", "higher, lower"]),
        (f"+{HYPOTHESIS}.proxies.maximun=higher", ["Did you mean 'maximum'?"]),
        ("+proxies.calculators.peak={function:average,parameters:{attr:slop}}", ["average", "slop"]),
        ("ensemble.method=mean", ["soft_vote, stacked"]),
        ("dataset.weight=0", ["above 0"]),
        ("tools.words._target_=no.Such", ["tools.words._target_"]),
        ("tools=onepass tools.onepass.heads=nowhere", ["No heads in nowhere"]),
        ("sweep.trials=3", ["+sweep=ebm"]),
        ("sweep.trials=3 sweep.space=null", ["sweep.space must map"]),
        ("dataset=file", ["dataset.path=FILE"]),
        ("folds=1", ["at least 2"]),
        ("executor=rey", ["rey", "ray"]),
        ("-m hydra/launcher=absent", ["absent", "basic", "extras [joblib] and [slurm]"]),
        ("--config-dir absent", ["absent is not a directory"]),
        ("+experiment=ablations +ablation=no_relief", ["+ablation", "drop.theories"]),
        ("+sweep=ebm checkup=true", ["sweep and checkup separately"]),
        (f"{CUSTOM_EXPERIMENT} +experiments.mine.when=checkup", ["experiments.mine 'when'", "settings"]),
        ("+sweep=ebm folds=3", ["sweep", "folds"]),
        ("+sweep=ebm sweep.objective=test/ensemble/f1", ["dev/MODEL/METRIC"]),
        ("+sweep=ebm sweep.objective=dev/ensemble/auc", ["Did you mean 'auroc'?"]),
        ("+sweep=ebm sweep.objective=dev/releif/f1", ["Did you mean 'relief'?"]),
        ("+sweep=ebm sweep.space.ebm.max_bins.low=1", ["at least 3"]),
        ("+sweep=ebm sweep.space.ebm.max_bins.low=999", ["sweep.space.ebm.max_bins", "low", "high"]),
        ("sweep.trials=1 +sweep.space.ebm.max_binz=[3,4]", ["Did you mean 'ebm.max_bins'?"]),
        ("+sweep=ebm +sweep.space.seed=3", ["a list of values, or a range"]),
        ("sweep.trials=1 +sweep.space.ensemble=[joint,stackd]", ["stackd", "soft_vote"]),
        ("sweep.trials=1 +sweep.space.sweep.trials=[1]", ["cannot search"]),
        ("sweep.space.ebm.interactions=[0,2]", ["Error: sweep.space.ebm.interactions has no effect"]),
        ("+sweep=ebm sweep.space.ebm.interactions=[0,2", ["Cannot parse", "[0,2]"]),
        ("+sweep=ebm sweep.space.ensemble=glob(*)", ["Cannot parse sweep.space.ensemble=glob(*)"]),
        ("+sweep=ebm sweep.space.ebm.interactions=range(0)", ["a list of values, or a range"]),
        ("+sweep=ebm sweep.space.ebm.interactions.step=0", ["step must be a number above 0"]),
        ("+sweep=ebm sweep.space.ebm.max_bins.log=no", ["log must be true or false"]),
        (
            "+sweep=ebm sweep.space.ebm.interactions=[0,2] sweep.space.ebm.interactions.high=3",
            ["interactions"],
        ),
        ("threshold=1.5", ["between 0 and 1"]),
        ("seed=0,1", ["Add -m", """'seed="0,1"'"""]),
        ("ensemble.restarts=3", ["no effect without ensemble=soft_vote"]),
        ("sweep.storage=sqlite:///a.db", ["no effect without sweep.trials"]),
        ("+ablations.series.mine=[color]", ["no effect without ablations.seeds"]),
        ("+experiment=ablations seed=3", ["seed has no effect", "ablations.seeds"]),
        ("report.examples=[a]", ["report.examples has no effect"]),
        ("theories.names=[relief] drop.series=[animal]", ["series of these theories 'animal'"]),
        ("dataset.posts.funny_from=5", ["no effect without dataset.score"]),
        ("dataset=unfun dataset.text=serious", ["dataset.text has no effect with dataset.pair"]),
        ("dataset=unfun dataset.encoding=cp1252", ["no effect with dataset.options"]),
        ("dataset=rjokes dataset.classes=[a,b]", ["no effect with dataset.score"]),
        ("dataset.classes=[a,b] dataset.any_of=[a]", ["dataset.classes has no effect"]),
        ("dataset=file dataset.path=a.csv dataset.folder=b", ["no effect without dataset.files"]),
        ("seed=-1", ["seed must lie between"]),
    ],
)
@pytest.mark.integration
def test_invalid_setting_is_rejected_before_tracking(
    tmp_path, monkeypatch, toy_arguments, overrides, expected_parts
):
    arguments = merge_overrides(toy_arguments, overrides.split())
    if "--config-dir" in overrides:
        arguments = overrides.split()
    assert_run_is_rejected(tmp_path, monkeypatch, arguments, expected_parts)


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ("+experiment=transfer dataset.limit=50", "dataset.limit has no effect"),
        ("+experiment=rjokes folds=3", "folds has no effect"),
        ("+experiment=robustness robustness.model=bundled ebm.max_bins=9", "already trained"),
    ],
)
def test_experiment_rejects_an_unused_setting(tmp_path, monkeypatch, overrides, expected_text):
    assert_run_is_rejected(tmp_path, monkeypatch, overrides.split(), [expected_text])


@pytest.mark.parametrize("command", ["run", "corpus", "heads"])
def test_help_lists_examples_and_config_groups(command, capsys):
    main([command, "--help"])
    output = capsys.readouterr().out
    assert f"  thinc-humor {command} " in output
    assert command != "run" or ("ensemble: joint, soft_vote, stacked" in output and "table1" in output)


@pytest.mark.process
def test_source_root_does_not_shadow_spacys_thinc():
    assert subprocess.run([sys.executable, "-c", "import spacy"], cwd=ROOT).returncode == 0


@pytest.mark.process
def test_invalid_setting_prints_one_line_before_any_slow_import(tmp_path):
    command = [sys.executable, "-X", "importtime", ROOT / "run.py", "drop.theories=[releif]"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()
    imported_modules = {line.split()[-1] for line in lines if line.startswith("import time")}
    assert "hydra" in imported_modules
    assert imported_modules.isdisjoint({"mlflow", "pandas", "scipy", "sklearn", "torch"})
    [error_line] = [line for line in lines if not line.startswith("import time")]
    assert error_line.startswith("Error: Unknown theory 'releif'.")
