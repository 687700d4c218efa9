import json
from base64 import b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trialyard.core.evidence import ToolCall
from trialyard.core.masking import Mask, printable, without_keys
from trialyard.store.redaction import redacted

SECRETS = ["a.b@example.co.kr", "+82 10-1234-5678", "5500-0000-0000-0004", "9001011234567", "ghp_" + "a" * 30]


@given(
    st.sampled_from(SECRETS),
    st.sampled_from(["", " ", "\n", '"', "번호는", "("]),
    st.sampled_from(["", "입니다", '",', ". "]),
)
def test_a_secret_is_masked_whatever_stands_beside_it(secret, before, after):
    masked = Mask()(before + secret + after)
    assert secret not in masked and masked.startswith(before) and masked.endswith(after)


@pytest.mark.parametrize("text", ["2026-03-01 09:00", "5,000 won", "4111 1111 1111 1112", "no-secret: expected it"])
def test_ordinary_figures_are_left_alone(text):
    assert Mask()(text) == text


@given(st.text())
def test_no_text_can_steer_a_terminal(text):
    assert not {"\x1b", "\r", "\x9b", "\u202e"} & set(printable(f"\x1b[2J\r\x9b\u202e{text}"))


PEM = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\nFAKE1\nFAKE2\n"
PEM_END = "-----END RSA PRIVATE KEY-----"
LONG = "FAKE" + "a1" * 18


@pytest.mark.parametrize(
    "text",
    [
        "SECRET_KEY=FAKEdjango",
        "password   = FAKEaligned",
        "DB_PASS\t:= FAKEvalue",
        "'password' => 'FAKE with FAKE spaces'",
        '{"client_secret": "FAKE\\"FAKE"}',
        '"{\\"password\\": \\"FAKE FAKE\\"}"',
        "**Password:** FAKEvalue",
        "env['API_KEY'] = 'FAKEvalue'",
        "STRIPE_KEY=FAKE0123abc",
        "비밀번호는 FAKE12입니다",
        "The password is FAKE12!",
        "<password>FAKE</password>",
        "Server=db;Pwd=FAKE0123;",
        "AccountKey=FAKEabc/def==;",
        "redis://:FAKE@cache:6379",
        "postgresql://kim:FAKE@FAKE@db/shop",
        f"https://{LONG}@git.internal/a.git",
        "http://a.internal/c?api_key=FAKEquery&b=1",
        "http://a.internal/c?b=1&key=FAKE0123",
        "http://a.internal/c?sig=FAKE%2B12",
        "http://a.internal/c?X-Amz-Signature=FAKE0123",
        "X-Api-Key: FAKEheader",
        "Authorization: Basic FAKEabcd",
        "authorization: bearer FAKEabcd",
        "token: Bearer FAKEabcd",
        "Cookie: a=FAKE; session=FAKE",
        "curl -s -u kim:FAKE http://a.internal",
        "login --password FAKEvalue",
        "https://hooks.slack.com/services/T000/B000/FAKEabcdefghijklmnop",
        f"https://discord.com/api/webhooks/1234567/{LONG}",
        *(prefix + LONG for prefix in ("sk_live_", "npm_", "gsk_", "xai-", "ya29.", "whsec_", "pypi-", "hvs.")),
        PEM + PEM_END,
        PEM,
        f"private_key={PEM}{PEM_END}",
        json.dumps(PEM + PEM_END),
        json.dumps(PEM),
        "".join(f"> {line}\n" for line in (PEM + PEM_END).splitlines()),
        "".join(f"-{line}\n" for line in (PEM + PEM_END).splitlines()),
        (PEM + PEM_END).replace("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
    ],
)
def test_a_key_is_masked_whole_and_what_follows_is_kept(text):
    masked = Mask()(f"{text}\n(then)")
    assert "FAKE" not in masked and masked.endswith("(then)")
    assert Mask()(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "epoch ms 1701011234567",
        "barcode 8801051234567",
        "8801051234565",  # it has a barcode's check digit
        "change +150000000 won",
        "+15000000000원",
        "+150000000",
        "+37.566535",
        "2026030910000013",
        "icon@2x.png",
        "max_tokens: 100000, api_key_env: LLM_KEY",
        "pre-authorization: 15000000, sort_key=created_at, PWD=/home/u1/work",
        "X-Api-Key: ${SHOP_KEY}, token=$SHOP_TOKEN",
        "The password is required.",
        'print("Password: ", end="")',
        "http://a.internal:8000/v1?api-version=2024-10-21",
    ],
)
def test_what_only_looks_sensitive_is_left_alone(text):
    assert Mask()(text) == text


@pytest.mark.parametrize(
    "text", ["170101-3234567", "주민번호 1701013234567", "880105 1234567", "8801051234567", "+821012345678"]
)
def test_a_number_that_may_be_a_persons_is_masked(text):
    assert "234567" not in Mask()(text)


@given(st.integers(1_400_000_000_000, 1_999_999_999_999), st.sampled_from([1, 1000, 1_000_000]))
def test_a_timestamp_is_never_masked(milliseconds, finer):
    text = f"[{milliseconds // 1000}, {milliseconds * finer}]"
    assert Mask()(text) == text


@given(st.text('abcXYZ019+/= "\\é', min_size=12, max_size=40), st.text("uv:", max_size=5))
def test_a_credential_is_taken_out_however_it_is_encoded(middle, user):
    key = f"K{middle}K"
    mask = Mask(credentials=[key + "\n"])
    for written in (key, quote(key, safe=""), quote_plus(key), json.dumps(key)[1:-1]):
        assert mask.without_credentials(f"<{written}>") == "<[credential]>"
    assert "[credential]" in mask.without_credentials(b64encode(f"{user}{key}".encode()).decode())


def test_a_credential_that_was_cut_and_a_databases_password_are_taken_out():
    mask = Mask(credentials=[LONG, "postgresql://kim:p%40ss-word@db/shop", "postgresql://postgres:postgres@db"])
    assert mask.without_credentials(f"<{LONG[:20]}...{LONG[-17:]}>") == "<[credential]...[credential]>"
    assert mask.without_credentials("postgres refused p@ss-word") == "postgres refused [credential]"


def test_an_error_message_loses_its_keys_and_nothing_else():
    message = "task 'rotate-token': checks/a.py of kim@example.com: 'ftp://a?token={}' is not {}"
    assert without_keys(message.format("FAKE0123", f"sk-{LONG}")) == message.format("[secret]", "[key]")


@pytest.mark.parametrize(
    "template",
    [
        '{"name":"DB_PASSWORD","value":"@"}',
        '{\\"name\\": \\"STRIPE_KEY\\", \\"value\\": \\"@\\"}',
        "- name: API_TOKEN\n  value: @\n- name: A",
        "{name: DB_PASSWORD, value: @}",
        "| password | @ |",
        "| **API key** | `@` | prod |",
        "CREATE USER a WITH PASSWORD '@';",
        "ALTER USER 'a' IDENTIFIED BY '@';",
        "mysql -uroot -p@ shop",
        "mysqldump -p'@' shop",
        "sshpass -p @ ssh a",
        "docker login -u kim -p @ registry.internal",
        "redis-cli -h cache -a @ ping",
        "machine x login y password @",
        "machine x\n  login y\n  password @\n",
        '{"auths": {"a": {"auth": "@=="}}}',
        "client-key-data: @",
        "aws configure set aws_secret_access_key @@",
        "AWS Secret Access Key [None]: @@",
        "Use the token @ there.",
        "password：“@”",
    ],
)
def test_a_secret_is_masked_in_the_forms_that_programs_give_it(template):
    expected = template.replace("@@", "@").replace("@==", "@").replace("@", "[secret]")
    assert Mask()(template.replace("@", "Zq8vK2mXw9Lp")) == expected
    assert Mask()(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "git clone git@github.com:a/b.git",
        "| password | required |\n| token | 4,096 |\n| user | password | created_at |",
        "cat token | base64 -d",
        "mysql -u root -p shop; mysql -P3306 --protocol=tcp; mkdir -p build",
        "docker run -p 8080:80 shop",
        '{"auth": "authenticated", "name": "token", "value": null}',
        "- name: DB_PASSWORD\n  valueFrom: {secretKeyRef: {name: db}}",
        "kubectl get secret shop-database-v2",
        "Your login and password are wrong. See token Refresher2026.py",
        'input("password ") + "!"',
        "123-45-67890, 2026-03-0912",
        "“Well‑known” — １２３ and\u200b 10\u202f000",
    ],
)
def test_what_only_looks_like_one_of_those_forms_is_left_alone(text):
    assert Mask()(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [("?to=kim%40a.test", "?to=[email]"), ("SSN 123-45-6789.", "SSN [resident]."), ("ssn: 123456789", "ssn: [secret]")],
)
def test_an_escaped_address_and_a_social_security_number_are_masked(text, masked):
    assert Mask()(text) == masked


@given(
    st.sampled_from(["010-1234-5678", "4111-1111-1111-1111", "900101-1234568", "kim@a.test", "CUST-12", f"x-{LONG}"]),
    st.sampled_from(["-", "\u2011", "\u2013", "\u2212", "-\u200b"]),
    st.booleans(),
    st.sampled_from(["", "Call\u2014", "\u200b“\u00ad", "전화\u202f"]),
)
def test_typography_hides_nothing_and_is_itself_kept(secret, hyphen, is_wide, before):
    mask = Mask(["CUST-\\d+"], [f"x-{LONG}"])
    written = secret.replace("-", hyphen)
    if is_wide:
        written = written.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    assert mask(f"{before}{written}\u200b”") == f"{before}{mask(secret)}\u200b”"
    assert mask(secret).startswith("[")


def test_arguments_are_masked_by_the_name_beside_them():
    arguments = {"env": [{"name": "DB_PASSWORD", "value": "hunter-blue"}, {"name": "CITY", "value": "Seoul"}]}
    call = redacted(ToolCall(tool="deploy", arguments=arguments | {"auth": "a2ltOmh1bnRlcjI="}), Mask())
    assert [entry["value"] for entry in call.arguments["env"]] == ["[secret]", "Seoul"]
    assert call.arguments["auth"] == "[secret]"
