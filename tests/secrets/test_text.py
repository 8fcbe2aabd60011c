"""Which text is a secret. Every secret here is made up, and spells LEAK or hunter, or is KEY."""

import json
import random
import re
import shlex
import string

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warehouse.secrets import HINT, masked, masked_exception, masked_json, masked_name, masked_value

TAIL = "LEAK0a1B2c3D4e5F6g7H8i9J0k1L2m3N4o"
KEY = "Zq81xLm0Pw"
COMMIT = "5f3a9c0e1b7d4a2c8e6f0b9d3a1c7e5f2b8d4a60"
SECRETS = {
    "https://me:LEAK@git.invalid/org/model@main": "https://***@git.invalid/org/model@main",
    "git+https://LEAK@git.invalid/org/model": "git+https://***@git.invalid/org/model",
    "401 for https://me:p@ss/LEAK@host/a": "401 for https://***@host/a",
    "sftp://me:LE/AK@host:22/a, redis://:LEAK@db": "sftp://***@host:22/a, redis://***@db",
    "abfs://box:LEAK@account/a": "abfs://box:***@account/a",
    "https://a:LEAK@h.invalid/a,https://b:LEAK@h.invalid/b": (
        "https://***@h.invalid/a,https://***@h.invalid/b"
    ),
    "clone oauth2:LEAK@git.invalid/a": "clone ***@git.invalid/a",
    "me:LEAK@tcp(db:3306)/runs": "***@tcp(db:3306)/runs",
    "https://h/a.json?sv=1&sig=LEAK%2F,runs/b": "https://h/a.json?***,runs/b",
    "https://h/a?split=train&x=LEAK": "https://h/a?split=train&***",
    "https://h/a?sig=LEAK,LEAK)LEAK&se=2 (gone)": "https://h/a?*** (gone)",
    'https://me:LEAK "LEAK@git.invalid/org/model': "https://***@git.invalid/org/model",
    "https://h/a?LEAKLEAK": "https://h/a?***",
    "with url: /a.json?sv=1&sig=LEAK (Caused by X)": "with url: /a.json?*** (Caused by X)",
    "sv=1&sig=LEAK&se=2": "sv=1&sig=***&se=2",
    "https%3A%2F%2Fme%3ALEAK%40h%2Fa": "https://***@h/a",
    "to %252Fa%253Fsig%253DLEAK": "to /a?***",
    r"https:\/\/me:LEAK@h\/a": "https://***@h/a",
    r"{\"password\": \"LE AK\"}": '{"password": "***"}',
    r"/a\u003fsv=1\u0026x=LEAK": "/a?***",
    "https://hooks.invalid/T0/B0/LEAK": "https://hooks.invalid/***",
    "https://chat.invalid/services/T01/B02/LEAK": "https://chat.invalid/services/***",
    "https://chat.invalid/api/webhooks/1/LEAK": "https://chat.invalid/api/webhooks/***",
    "https://chat.invalid/hooks/LEAK": "https://chat.invalid/hooks/***",
    "(host='hooks.invalid', port=443): with url: /a/LEAK (x)": (
        "(host='hooks.invalid', port=443): with url: /*** (x)"
    ),
    f"https://chat.invalid/room/{TAIL}": "https://chat.invalid/room/***",
    "with url: /T0/B0/LEAK": "with url: /***",
    f"https://api.invalid/bot123456:AA{TAIL}/send": "https://api.invalid/***/send",
    **{
        f"got {prefix}{TAIL}.": "got ***."
        for prefix in (
            *("hf_", "sk-", "sk-proj-a_", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-"),
            *("xoxb-1-", "AIza", "wandb_v1_", ""),
        )
    },
    f"got eyJhbGciOiJ9.eyJzdWIiOiJ9.{TAIL} back": "got *** back",
    "sk-LEAK-a-0123456789abcdefghij xoxb-1234-5678-LEAK": "*** ***",
    "Cookie: a=LEAK; b=LEAK": "Cookie: ***",
    "the token is LEAKabc123456, sorry": "the token is ***, sorry",
    "hooks.invalid/T0/B0/LEAK": "hooks.invalid/***",
    "AKIALEAKLEAKLEAK0123": "***",
    f"/data/hf_{TAIL}/x": "/data/***/x",
    f"wandb login {COMMIT}": "wandb login ***",
    f"W&B refused {COMMIT}": "W&B refused ***",
    f"WANDB_API_KEY={COMMIT} python a.py": "WANDB_API_KEY=*** python a.py",
    "Authorization: Bearer hunter": "Authorization: ***",
    "{'Authorization': 'Basic LEAK'}": "{'Authorization': '***'}",
    "sent Bearer LEAKLEAK.a1 twice": "sent Bearer *** twice",
    "DB_PASS=a {'pass': 'b'} curl -u me:c": "DB_PASS=*** {'pass': '***'} curl -u me:***",
    "api_key='a b' password: hunter": "api_key='***' password: ***",
    "PGPASSWORD=hunter;2 psql": "PGPASSWORD=*** psql",
    "Args(hub_token=hunter, seed=1)": "Args(hub_token=***, seed=1)",
    "Bad API key: hunter": "Bad API key: ***",
    "environ['HF_TOKEN'] = 'hunter'": "environ['HF_TOKEN'] = '***'",
    "get(auth=('me', 'hunter'), a=1)": "get(auth=***, a=1)",
    "train.py --token hunter --lr 1": "train.py --token *** --lr 1",
    "['run', '--hub_token', 'hunter']": "['run', '--hub_token', '***']",
    "docker login -u me -p hunter": "docker login -u me -p ***",
    "machine h login me password hunter": "machine h login me password ***",
    "Server=db;Uid=me;Pwd={hun;ter};Port=1": "Server=db;Uid=me;Pwd=***;Port=1",
    "AccountName=a;AccountKey=LE/AK==;Suffix=b": "AccountName=a;AccountKey=***;Suffix=b",
    "host=db password=123456 port=1": "host=db password=*** port=1",
    "a -----BEGIN RSA PRIVATE KEY-----\nLEAK\n-----END RSA PRIVATE KEY-----\nb": "a ***\nb",
    "-----BEGIN PRIVATE KEY-----\nLEAK": "***",
    f"Incorrect API key provided: {KEY}. See": "Incorrect API key provided: ***. See",
    f"the token was refused: '{KEY}'": "the token was refused: '***'",
    f"comet_key={KEY} jwt: hunter": "comet_key=*** jwt: ***",
    "password=true-LEAK7": "password=***",
    "[('HF_TOKEN', 'hunter'), ('A', 'b')]": "[('HF_TOKEN', '***'), ('A', 'b')]",
    "sent Basic bWU6aHVudGVy twice": "sent Basic *** twice",
    "me:hunter2@db.invalid root:hunter@db.invalid": "***@db.invalid ***@db.invalid",
    "me:hunter@db.invalid:5432": "***@db.invalid:5432",
    "/runs/secret=hunter/checkpoint-40": "/runs/secret=***/checkpoint-40",
    "/runs/secret=hunter/sft/final": "/runs/secret=***/sft/final",
    r"C:\out\secret=hunter\checkpoint-40": r"C:\out\secret=***\checkpoint-40",
    "secret=hunter/sft/checkpoint-40": "secret=***/sft/checkpoint-40",
    f"/runs/secret=LE/AK/{KEY}/checkpoint-40": "/runs/secret=***/checkpoint-40",
    "secret=hun/ter": "secret=***",
}
ORDINARY = [
    "http://localhost:8080 refused me@mail.invalid",
    "pass=failed pool_token=mean",
    "eos_token=</s> pad_token: [PAD] pad_token_id=0 max_new_tokens=512 num_tokens: 10000",
    "tokenizer=gpt2 --eos_token END --use_auth_token --lr 1 token=None use_auth_token=True",
    "next token: the, forward pass: slow, metric_key=eval_f1, key: loss, pass@1: high",
    f"/hub/models--a--b/snapshots/{COMMIT}",
    COMMIT,
    "meta-llama/Llama-3.1-8B-Instruct",
    "hf-internal-testing/tiny-random-Wav2Vec2ForSequenceClassification",
    "Wav2Vec2ConformerForSequenceClassification",
    "runs/sk-learn-baseline/checkpoint-40",
    "runs/sk-proj-baseline-lr-1e-4-seed-42/checkpoint-40",
    "/data/hf_cache/hf_models_2024/task-abcdefghijklmnopqrstuvwxyz1",
    "hf_Llama-3-8B-Instruct",
    "runs/T5/B16/checkpoint-40",
    "/home/me/hooks/secret-project/token-classification",
    "out/lr=0.1,pool_token=mean/checkpoint-40",
    "pool_token=mean/checkpoint-40",
    "/drive/.shortcut-targets-by-id/1q7ZxK2mVb9R4tY8uP3sD6fG0hJ5kL1zX/out",
    r"C:\runs\new\token\checkpoint-40",
    "s3://bucket/x/checkpoint-40",
    "s3://bucket/hooks/part-?.json",
    "abfs://a-long-container-name@account/x/checkpoint-40",
    "hf://datasets/org/name@v1/a.json",
    "github://org:repo@main/runs",
    "postgresql://USER@HOST:PORT/DATABASE",
    "https://hub.invalid:8080/org/model@main/a%20b.json?download=true",
    "git@git.invalid:org/model.git, mailto:me@a.invalid, image:tag@sha256:ab",
    "Why? Basic arithmetic. 59h:30m:19s",
    "/runs/secrets.tar::a/config.json: settings not read.",
    "/runs/secret=7/checkpoint-40",
    "runs/use_auth_token=True_lr=0.1/checkpoint-40",
    "jira_key=ML-1234 model_key: llama-3-8b --task_key MNLI",
    "basic LoRA-r16 baseline, Basic DeepSpeed config, basic 8xA100-80GB setup",
    "added token embeddings2024",
    f"token fix in commit: {COMMIT}",
    "owner:alice@corp.invalid cc:Bob.Smith@mail.corp.invalid",
    "['python', '-u', 'train.py', '-p', '8'] docker run -u 1000:1000",
    "('secret_size', 'large') ['key', 'query']",
    "wandb login --relogin",
]


@pytest.mark.parametrize(("text", "kept"), SECRETS.items())
def test_a_secret_is_masked_and_the_rest_is_kept(text, kept):
    assert masked(text) == kept
    assert masked(kept) == kept
    assert pl.Series([text]).str.contains(HINT).item()


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_kept(text):
    assert masked(text) == masked_name(text) == masked_value("output_dir", text) == text


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        *((name, "hunter", True) for name in ("token", "hubToken", "my_token", "db.PASSWORD")),
        *((name, "hunter", True) for name in ("credentials.a.0", "headers.X-Api-Key", "auth.1")),
        ("notify_url", "https://chat.invalid/a", True),
        ("comet_key", "LEAK0a1B", True),
        ("wandb", COMMIT, True),
        ("password", "123456", True),
        *((name, "hunter", True) for name in ("dbpass", "jwt", "bearer", "token_value")),
        *(("db_password", value, True) for value in ("true-LEAKtrue7", "null!Pw9", "None.LEAK")),
        *((name, KEY, True) for name in ("key", "model_key", "cometkey", "vaultpass")),
        ("heroku_key", "01234567-89ab-cdef-0123-456789abcdef", True),
        *(("env.0", pair, True) for pair in ("HF_TOKEN,hunter", "LEAK,api_key")),
        *(("target_modules", pair, False) for pair in ("key,query", "HF_HOME,cache")),
        *(
            ("model_key", value, False)
            for value in ("ML-1234", "llama-3-8b", "gsm8k", "MNLI", "Qwen2.5-7B", "a/v3.tar.gz")
        ),
        *((name, "HS256", False) for name in ("bypass", "jwt_algorithm")),
        ("command", "--lr,--token,0.1,hunter", True),
        *((name, "END", False) for name in ("eos_token", "tokenizer", "special_tokens", "author")),
        ("fim_token", "<|fim|>", False),
        ("image_token", "32000", False),
        ("secret_size", "4096", False),
        ("use_auth_token", "true", False),
        ("dataset_key", "train_sft", False),
        ("revision", COMMIT, False),
        ("wandb.git_commit", COMMIT, False),
    ],
)
def test_a_name_tells_whether_its_value_is_a_secret(name, value, is_secret):
    assert masked_value(name, value) == ("***" if is_secret else value)


def test_json_is_masked_at_any_depth():
    fields = {
        "a": [{"secrets": {"b": ["hunter", True]}, "password": 123456, "seed": 123456}],
        "argv": ["--token", "hunter", "--lr", "0.1"],
        "env": [{"name": "HF_TOKEN", "value": "hunter"}, ["HF_TOKEN", "hunter"], ["A", "b"]],
    }
    assert masked_json(fields) == {
        "a": [{"secrets": {"b": ["***", True]}, "password": "***", "seed": 123456}],
        "argv": ["--token", "***", "--lr", "0.1"],
        "env": [{"name": "HF_TOKEN", "value": "***"}, ["HF_TOKEN", "***"], ["A", "b"]],
    }


@pytest.mark.parametrize("password", ["hunter", "LEAK LEAK", "LEAK,LEAK!"])
@pytest.mark.parametrize(
    "command",
    [
        "curl -u me:{} https://h.invalid",
        "curl --user me:{}",
        "docker login -u me -p {}",
        "/usr/bin/sshpass -p {} ssh -p 22 host",
        "mysql -uroot -p{} runs",
        "redis-cli -a {} ping",
        "wandb login {}",
        "wandb login --relogin --host https://h.invalid {}",
    ],
)
def test_a_command_is_masked_however_it_is_spelled(command, password):
    given, kept = ([word.format(x) for word in command.split()] for x in (password, "***"))
    for spell in (repr, json.dumps):
        assert masked(f"Command '{spell(given)}' failed") == f"Command '{spell(kept)}' failed"
    assert shlex.split(masked(shlex.join(given))) == kept
    stored_list = ",".join(sorted(given))
    assert masked_json(given) == masked_value("command", stored_list) == "***"
    assert pl.Series([repr(given), shlex.join(given), stored_list]).str.contains(HINT).all()


@pytest.mark.parametrize(
    "alphabet", [string.ascii_letters + string.digits, string.ascii_lowercase + string.digits]
)
def test_hardly_any_random_key_is_taken_for_words(alphabet):
    draw = random.Random(0)
    keys = ["".join(draw.choices(alphabet, k=32)) for _ in range(1000)]
    assert sum(masked_value("comet_key", key) == key for key in keys) < 10
    assert sum(masked_exception(key) == key for key in keys) < 10


def test_names_that_differ_stay_apart():
    names = [masked_name(f"eval_https://h/a?sig=LEAK_{metric}") for metric in ("f1", "wer")]
    assert len(set(names)) == 2
    assert all(re.fullmatch(r"eval_https://h/a\?\*{3}#[0-9a-f]{4}", name) for name in names)
    assert list(map(masked_name, names)) == names
    assert masked_name("eval_https://h/a?sig=LEAK_loss").endswith("_loss")


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("bad token hf_abcdefghijklmnop", "bad token ***"),
        (f"no such user: {COMMIT}", "no such user: ***"),
        ("Bearer abcdefgh, key=hunter", "Bearer *** key=***"),
        ("GET https://me:12/hunter@host/a", "GET https://***@host/a"),
        ("HTTPBasicAuth('me', 'Zq81xLm0Pw')", "HTTPBasicAuth('me', '***')"),
        ("no file /tmp/Zq81xLm0Pw/a.json", None),
        ("wrong password hunter", "wrong password ***"),
        (f"no file /hub/snapshots/{COMMIT}/a in runs/sk-learn-baseline", None),
        ("size 3 must match size 4 in BertForSequenceClassification", None),
        ("no route to me:hunter@db.invalid", "no route to ***@db.invalid"),
        ("no /data/hf_datasets/train.json, hf_cache_2024 or hf_checkpoints", None),
        ("Seq2SeqTrainingArguments.__init__() got 'T5ForConditionalGeneration'", None),
        ("Qwen2VLForConditionalGeneration is no Wav2Vec2ForSequenceClassification", None),
        ("Missing key: learning_rate", None),
    ],
)
def test_in_an_exception_a_doubt_is_enough(line, kept):
    assert masked_exception(line) == (kept or line)


PIECES = [
    *" \n'\"\\/:@?&=,#*%{(",
    "***",
    "%3D",
    "https://",
    "token",
    "password",
    "--",
    "a.io",
    "X1",
]


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, *SECRETS]), max_size=8).map("".join))
def test_masking_twice_is_masking_once(text):
    for mask in (masked, masked_name, lambda value: masked_value("note", value)):
        assert mask(mask(text)) == mask(text)
    assert masked_value("note", text) == text or pl.Series([text]).str.contains(HINT).item()
    once = masked_json({text: [text]})
    assert json.dumps(masked_json(once)) == json.dumps(once)
