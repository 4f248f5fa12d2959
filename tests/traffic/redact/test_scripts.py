"""Scripts, styles, source maps and pages: what holds no secret keeps its bytes, and a secret still goes."""

import base64
import json
import random
import string
from pathlib import Path

import pytest
import quickjs
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.logins.credentials import CredentialNames
from edge.traffic.formats.entries import Entry, Message
from edge.traffic.redact.masker import SecretMasker
from edge.traffic.redact.redactor import Redactor

SECRET = "Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"
FETCH = 'this.credentials=t.credentials||"same-origin"'
HARMLESS = [
    FETCH,
    "this.lastToken=i[h-1];this._token=-1;a.password=function(){};b.secret=!0",
    "x={secret: nanoid(), password: null, apiKey: options.apiKey}",
    'fetch(u,{credentials:"include"})',
    'x=[{regex:/a/,token:"keyword"},{token:"variable-2"},{token:\'"\',state:t}]',
    'throw Error("at state: "+s+", token: "+m+" and "+n)',
    'u="/in?password="+encodeURIComponent(p)+"&next="+n',
    'u="/in?password=".concat(p,"&code=").concat(c)',
    "u=`https://${user}:${password}@host/?token=${t}`",
    'u="https://"+a+":"+b+"@"+h',
    'x={password:"password",newPassword:"new-password",apiKey:"X-Api-Key",secret:""}',
    'x={password:"Enter your password",resetPassword:"/account/reset-password"}',
    'x={usePassword:"使用本地密码",password:"\\u5bc6\\u7801",secret:"Пароль"}',
    "var DATA_API_KEY = '.data-api'",
    'x=shown?"password":"text";y=a?e.password:"none"',
    'x=\'<input type="hidden" name="xsrf" value="\'+t+\'">\'',
    'x=a&&key==1?state=next:b;h.Authorization="Bearer "+t',
    'k.startsWith("-----BEGIN PRIVATE KEY-----\\n")',
    'e.className="sk-three-bounce-spinner-small";hvs.someRatherLongPropertyNameHere=1',
    'eval("a.token=b.token;c={token:\\"string\\"}")',
    'u="?password="+aB3.x(Z9,1)+"&b";v=\'{"password":"\'+q7Z(k2)+\'"}\';w=`?password=${p}`',
    'r=/["\']/;u="?password="+p+"&b";s=/password=[^&]+/;t=`${a({b:`"`})}`+"secret: "+s+"."',
    'x={password:"${DB_PASSWORD}",secret:"{{ vault.secret }}",apiKey:"API_KEY"}',
    'f("postgres://app:${PASSWORD}@db","redis://:%s@db","amqp://a:<password>@mq")',
    'if(a)/"/.test(b);u="?password="+e.a(b,c)+"&a"',
]
# Each script with the secret that must go.
WITH_A_SECRET = [
    *(
        (form.replace("@@", SECRET), SECRET)
        for form in (
            'const apiKey = "@@"',
            "x={'api_key':'@@'}",
            "x={token:`@@`}",
            'h["Authorization"]="Bearer @@"',
            'fetch("/a?b=1&access_token=@@&c=2")',
            'x=JSON.parse("{\\"client_secret\\":\\"@@\\"}")',
            "x='<input type=hidden value=\"@@\">'",
            'k="-----BEGIN PRIVATE KEY-----\\n@@\\n-----END PRIVATE KEY-----"',
            'f("hwl_live_@@")',
            'f("sk-@@")',
            'f("a\\ngl' + 'pat-@@")',
            'f("export TOKEN=@@ && run")',
        )
    ),
    ('a.apiKey="super-secret-value"', "super-secret-value"),
    ('x={password:"open sesame"}', "open sesame"),
    ('x={password:"+s3cret!"}', "s3cret"),
    ('x={accessToken:"rapidfire"}', "rapidfire"),
    ('f("postgres://app:opensesame@db/x")', "opensesame"),
    ('f("Server=db;Password=hunter2;")', "hunter2"),
    ("f() // password: hunter2\n", "hunter2"),
    *(
        (form.replace("@@", secret), secret)
        for form, secret in (
            ('x={clientSecret:"@@"}', "+Zk3vQ9xT1bLw8RmYp2HsD7uNc4AeJg6KfXo0iVt5qE="),
            ('x={password:"@@"}', "&Xk29(mQ7z!pw"),
            ('x={password:"@@"}', "&correct(horse"),
            ('x={password:"@@"}', "Xk29m${Q7zLp4w"),
            ('x={password:"@@"}', "My_secret_pass"),
            ('x={password:"@@"}', "vF{{4jE3%Xd<jo&1*V1sG_}}bk"),
            ('x={token:"@@"}', "KQZJXWVBNMTRPLSDFGHC"),
            ('f("postgres://app:@@@db/x")', "Xk29mQ(7zLp4w"),
            ('f("postgres://app:@@@db/x")', "my-new-password"),
            ('f("Server=db;Password=@@;")', "correcthorse"),
            ('f("/in?password=@@")', "correcthorse"),
            ("var password=@@", "12345678"),
            ("f() // password: @@\n", "correcthorse"),
            ("f(/* password: @@*/)", "correcthorse"),
            ('f("hwlab_session=@@; path=/")', "correcthorse"),
            ('f("sk-proj-@@")', "kqzjxwvbnmtrplsdfghcabcd"),
        )
    ),
]


def redacted(text, media_type="text/javascript", path="/a", redactor=None):
    response = Message([("Content-Type", media_type)], text.encode())
    entry = Entry(1, 0, 0, "GET", f"http://lab.test{path}", Message(), 200, response)
    return (redactor or Redactor()).redact(entry).response.body.decode()


def source_map(script):
    return json.dumps({"version": 3, "sourcesContent": [script, None], "mappings": "AAAA"})


def page(script):
    return f'<!doctype html><SCRIPT type="module">{script}</SCRIPT><p>Hello</p>'


CARRIERS = [("application/javascript", str), ("application/json", source_map), ("text/html", page)]


def assert_parses(script):
    quickjs.Context().eval(f"new Function({json.dumps(script)}); 0")


@pytest.mark.parametrize("script", HARMLESS)
def test_code_with_no_secret_keeps_its_bytes(script):
    for media_type, wrap in CARRIERS:
        assert redacted(wrap(script), media_type) == wrap(script)
    inline = (
        f"f()\n//# sourceMappingURL=data:;base64,{base64.b64encode(source_map(script).encode()).decode()}"
    )
    assert redacted(inline) == inline


@pytest.mark.parametrize(("script", "secret"), WITH_A_SECRET)
def test_a_secret_in_code_goes_and_the_code_around_it_stays(script, secret):
    for media_type, wrap in CARRIERS:
        result = redacted(wrap(f"{script};t.token=e.token"), media_type)
        assert secret not in result and ";t.token=e.token" in result


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.sampled_from([(each, None) for each in HARMLESS] + WITH_A_SECRET), max_size=6))
def test_any_mix_on_one_line_still_parses(parts):
    result = redacted("".join(f"{{{script}}}" for script, _ in parts))
    assert_parses(result)
    assert all(secret not in result if secret else script in result for script, secret in parts)


def drawn(alphabet, shortest):
    return lambda rng: "".join(rng.choices(alphabet, k=rng.randint(shortest, 32)))


def punctuated(without=""):
    """A generated password, without the characters that would end it where it is used."""
    signs = "".join(each for each in string.punctuation if each not in '"\\' + without)
    return drawn(string.ascii_letters + string.digits + signs, 12)


KEYS = [
    lambda rng: base64.b64encode(rng.randbytes(rng.choice((24, 32)))).decode(),
    lambda rng: "+" + base64.b64encode(rng.randbytes(32)).decode()[1:],
    lambda rng: rng.randbytes(16).hex(),
    drawn(string.ascii_lowercase, 20),
    drawn(string.ascii_uppercase, 20),
]
POSITIONS = {
    'x={clientSecret:"@@"}': [*KEYS, punctuated()],
    "x.password='@@'": [*KEYS, punctuated("'")],
    "const apiKey=`@@`": [*KEYS, punctuated("`$")],
    'x={token:"@@"}': KEYS,
    'f(\'{"password":"@@"}\')': [*KEYS, punctuated("'")],
    'f("{\\"accessToken\\":\\"@@\\"}")': [*KEYS, punctuated()],
    'f("postgres://app:@@@db/x")': [*KEYS[2:], punctuated("/@")],
    'f("Server=db;Password=@@;")': [*KEYS, punctuated("&;'<>=(){")],
    'f("/in?password=@@&a=1")': [*KEYS, punctuated("&;'<>=(){")],
    "f() // password: @@\n": [*KEYS, punctuated("'")],
    'f("hwlab_session=@@; path=/")': KEYS,
    'f("@@")': [lambda rng, draw=draw: f"sk-proj-{draw(rng)}" for draw in KEYS[2:]],
}


@pytest.mark.parametrize("form", POSITIONS)
def test_random_keys_and_passwords_go_from_each_position(form):
    rng = random.Random(form)
    for secret in (draw(rng) for draw in POSITIONS[form] for _ in range(100)):
        script, expected = (f"{FETCH};{form.replace('@@', each)}" for each in (secret, "REDACTED"))
        assert redacted(script) == expected
        assert redacted(page(script), "text/html") == page(expected)


def test_a_login_cookie_of_another_name_goes_from_a_literal():
    redactor = Redactor(names=CredentialNames(cookie="visit"))
    assert redacted('visit=previous;f("visit=correcthorse")', redactor=redactor) == (
        'visit=previous;f("visit=REDACTED")'
    )


def test_the_workbenchs_own_bundle_keeps_its_bytes():
    scripts = [path.read_text("utf-8") for path in (Path(__file__).parents[3] / "static").rglob("*.js")]
    assert scripts and all(redacted(each) == each for each in scripts)


def test_a_style_sheet_keeps_its_bytes():
    css = ".sk-folding-cube-container-large{--token:'a'}input[data-token=on]{content:'x'}"
    assert redacted(css, "text/css") == css
    assert redacted(html := f"<style>{css}</style>", "text/html") == html


def test_a_file_name_shows_a_script_only_where_the_type_says_nothing():
    assert redacted(FETCH, "text/plain", "/a.min.js?v=1") == FETCH
    assert "hunter" not in redacted("PASSWORD=hunter", "text/x-log", "/a.js")


@pytest.mark.parametrize(
    ("media_type", "text"),
    [
        ("text/plain", "TOKEN=t.opensesame"),
        ("application/json", json.dumps({"prompt": "<script>TOKEN=opensesame</script>"})),
        ("application/json", json.dumps({"sourcesContent": ["TOKEN=opensesame"]})),
        ("application/json", json.dumps({"mappings": "", "token": "opensesame"})),
        ("text/javascript", json.dumps({"token": "opensesame"})),
        ("text/html", "<script>f()</script><pre>TOKEN=opensesame</pre>"),
        ("text/html", '<script type="application/json">{"token":"opensesame"}</script>'),
    ],
)
def test_what_is_not_code_keeps_the_stricter_rules(media_type, text):
    assert "opensesame" not in redacted(text, media_type)


def test_a_remembered_password_goes_from_code_and_a_remembered_label_does_not():
    redactor = Redactor()
    redacted('[{"password":"Password"},{"password":"opensesame"}]', "application/json", redactor=redactor)
    assert redacted('getPassword("opensesame")', redactor=redactor) == 'getPassword("REDACTED")'


def test_a_literal_that_is_encoded_again_does_not_end_its_element():
    result = redacted(page(f'f("\\u0068wl_live_{SECRET}<\\/script>")'), "text/html")
    assert SECRET not in result and result.lower().count("</script") == 1


@pytest.mark.parametrize(
    "form",
    [
        'x.setRequestHeader("X-Api-Key","{}");',
        "localStorage.setItem('access_token', '{}');",
        'const key=process.env.API_KEY||"{}";',
        'const key=options.apiKey ?? "{}";',
        'if(password==="{}")ok();',
    ],
)
def test_a_generated_literal_beside_a_secrets_name_is_removed_and_a_word_is_not(form):
    def redacted(value):
        return SecretMasker().in_text(form.format(value), code=True)

    assert redacted("bOMp1qnlsjImrt") == form.format("REDACTED")
    assert redacted("new-password") == form.format("new-password")
