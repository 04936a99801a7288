//! Credentials are put together at run time, so that no scanner finds one in the repository.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const BASE62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &str = "0123456789abcdef";

/// Lines in which `§` stands for a secret that only its surroundings give away.
const FORMS: &str = r#"
dial postgres://app:§@db.shop.svc:5432/orders failed
redis://:§@cache:6379/0 is down
{"dsn":"amqp:\/\/guest:§@mq\/","retry":3}
open app:§@tcp(db:3306)/orders: refused
jdbc:oracle:thin:scott/§@db:1521/x
jdbc:postgresql://db/orders?user=app&password=§&ssl=true
GET /v1/items?access_token=§&page=2 200
GET /maps?key=§ HTTP/1.1
redirect=%2Flogin%3Fpassword%3D§ done
Server=db;User Id=sa;Password=§;Encrypt=true
Endpoint=sb://bus/;SharedAccessKey=§;EntityPath=q
host=db password=§ sslmode=require
run --db-password=§ --verbose
run --password § --verbose
run -token § next
run --api-key '§' next
java -Dspring.datasource.password=§ -jar app.jar
args: ["--client-secret", "§", "--port", "80"]
args: [--password § --port 80]
{\"args\":[\"--password\",\"§\",\"--port\"]}
args:⏎- --password⏎- §⏎- --port
mysql -u root -p§ orders
redis-cli -h cache -a § ping
mongosh -u app -p § orders
docker login -u ci -p § registry.example.com
export AWS_SECRET_ACCESS_KEY=§ && run
PGPASSWORD=§ psql
SECRET_KEY_BASE=§
STRIPE_KEY=§ PORT=80
level=info msg="signed in" password="§" user=bob
{"user":"bob","password":"§","ok":true}
{"clientSecret": "§"}
{"msg":"body {\"apiKey\":\"§\",\"n\":1}"}
{\\\"token\\\":\\\"§\\\"}
{"msg":"using password=§","n":1}
{'passwd': '§', 'n': 1}
{:password => "§", :n => 1}
password = §
{"url":"/in?password\u003d§"}
db:⏎  password: §⏎  host: db
  token: § # rotated
password: |⏎  §⏎next: 1
- name: DB_PASSWORD⏎  value: §⏎- name: PORT
[{"name":"API_TOKEN","value":"§"},{"name":"PORT","value":"80"}]
EnvVar{Name:DB_PASS,Value:§,ValueFrom:nil,}
config {User:bob Password:§ Port:80}
<password>§</password>
login failed, password: § for bob
the password is § now
ALTER USER app WITH PASSWORD '§';
CREATE USER app IDENTIFIED BY '§';
Authorization: Bearer §
> authorization: Basic §
curl -H "Authorization: token §" https://example.com
curl -H 'X-Api-Key: §' https://example.com
map[Accept:[*/*] Authorization:[Bearer §] Host:[a]]
sent Bearer § to the API
Cookie: §
{"cookie":"§","path":"/"}
{"adminPassword":{"value":"§"},"size":{"value":"small"}}
headers [('X-Api-Key', '§'), ('Accept', '*/*')]
props.put("password", "§");
ENV DB_PASSWORD §
GET /in?q=%7B%22password%22%3A%22§%22%2C%22n%22%3A%221%22%7D 200
{&quot;token&quot;:&quot;§&quot;,&quot;n&quot;:&quot;1&quot;}
GET /in?dsn=postgres%3A%2F%2Fapp%3A§%40db%2Forders 200
dataSource.setPassword("§");
client.withToken('§').build("eu")
{"msg":"at cfg.set_api_key(\"§\") line 3"}
user.check_password(b'§')
setPassword(user, "§", true) and then "this"
Password(Some("§"))
setClientSecret(⏎  "§"⏎)
requests.get(url, HTTPBasicAuth("§", "§"))
AUTH §
AUTH default §
sent AUTH § to the cache
cache:6379> auth app §
redis-cli -h cache auth §
HELLO 3 AUTH default § SETNAME web
1798895778.123456 [0 10.0.0.7:51234] "AUTH" "§"
1798895778.123456 [0 10.0.0.7:51234] "auth" "default" "§"
{"line":"\"AUTH\" \"§\"","n":1}
"MIGRATE" "b" "6379" "" "0" "5" "AUTH" "§" "KEYS" "cart"
command ['AUTH', 'app', '§'] failed
command: { name: 'auth', args: [ '§' ] }
{"command":{"name":"auth","args":["app","§"]}}
wrote *3\r\n$4\r\nAUTH\r\n$3\r\napp\r\n$8\r\n§\r\n
{"level":"error","secrets":["§","§"],"hosts":["a"]}
{\"apiKeys\":[\"§\", \"§\"],\"n\":1}
passwords: [§]
tokens: [§, §] hosts: [a]
{Tokens:[§ §] Port:80}
Config{Secrets:[]string{"§", "§"}, Port:80}
"tokens": [⏎  "§",⏎"tokens": [⏎  "§"]
tokens: [§,⏎tokens: [§]
API_KEYS = ('§', '§')
{"passwords": [⏎  "§",⏎  "§"⏎], "hosts": ["a"]}
{"body":"{\"tokens\": [\n  \"§\",\n  \"§\"\n]}"}
db:⏎  passwords:⏎  - §⏎  - "§"⏎  hosts:⏎  - a
"#;

/// Lines that diagnoses depend on.
const KEPT: &str = r#"
secret "db" not found
Error: secret "db-password-v2" not found
couldn't find key password in Secret ns/db
Error: couldn't find key DB_PASSWORD in Secret shop/db-credentials-v2
MountVolume.SetUp failed for volume "db-secret" : secret "db-secret" not found
MountVolume.SetUp failed for volume "token" : failed to sync secret cache: timed out waiting for the condition
MountVolume.SetUp failed for volume "creds" : references non-existent secret key: password
MountVolume.SetUp failed for volume "creds" : references non-existent secret key: tls.crt
failed to fetch token: serviceaccounts "api" not found
failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized
failed to fetch oauth token: Post "https://auth.example.com/token": dial tcp 10.0.0.1:443: i/o timeout
pull access denied, repository does not exist or may require authorization: server message: insufficient_scope
secrets "db" is forbidden: User "system:serviceaccount:shop:token" cannot get resource "secrets"
Unable to retrieve some image pull secrets (registry-token); attempting to pull the image may not succeed.
open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory
FATAL: password authentication failed for user "app"
Access denied for user 'app'@'10.0.0.7' (using password: YES)
FATAL: DB_PASSWORD is not set
sh: DB_PASSWORD: parameter not set
KeyError: 'API_TOKEN'
the flag --password is required, or --token must be set
TokenExpiredError: jwt expired
invalid bearer token, token has expired
Basic authentication is disabled
missing keys ['password', 'user'] in next=http%3A%2F%2Fweb%3A8080%2Fin
resource is missing the kubectl.kubernetes.io/last-applied-configuration annotation
secretName: db-credentials
Pulled registry.example.com/reset-password:v1.2
--tls-private-key-file=/etc/tls/tls.key --authorization-mode=Node,RBAC --token-ttl 24h --enable-bootstrap-token-auth=true
--service-account-key-file /etc/sa.pub --password-stdin --password=$(DB_PASSWORD)
max_tokens=4096 token_type=refresh key=app cache_key=users PWD=/app password= user=bob
Back-off pulling image "registry.example.com:5000/team/vault-token:v1.2.3-rc.1"
dial tcp: lookup token-service:8080 and auth:9000 and http://token:80/a?b=c
postgres://app@db.shop.svc.cluster.local:5432/orders
git@github.com:example/app.git getty@tty1.service github.com/spf13/cobra@v1.8.0
pod checkout-7d9f8b6c5d-x2x9z_shop(0f3e1c52-9a7b-4c1d-8e2f-5b6a7c8d9e0f) on gke-prod-default-pool-1a2b3c4d-x9zq
sk-worker-7d9f8b6c5d-x2x9z aks-nodepool1-31415926-vmss00000a ip-10-0-12-34.eu-west-1.compute.internal
/var/lib/kubelet/pods/0f3e1c52-9a7b-4c1d-8e2f-5b6a7c8d9e0f/volumes/kubernetes.io~projected/kube-api-access-x7k2p
at org.springframework.beans.factory.support.AbstractAutowireCapableBeanFactory.doCreateBean(Factory.java:628)
io.netty.handler.codec.http2.Http2ConnectionHandler$PrefaceDecoder X509ExtendedTrustManager SSLHandshakeException
k8s.io/client-go/tools/cache.(*Reflector).ListAndWatch NSURLSessionHTTPSProxy OAuth2AuthorizedClientService
requiredDuringSchedulingIgnoredDuringExecution TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 ValidatingAdmissionPolicyBinding
/usr/lib/x86_64-linux-gnu/libQt5XcbQpa.so.5 /opt/app/WEB-INF/classes/com/example/OrderDAOImpl.class
2027-01-02T13:16:18.123456789Z 1798895778123 1798895778123456789 20270102131618 took 4.111111111111111s
order 4111111111111112 of 5368709120 bytes, request_id=01HZX3K9Q7W2M5V8B4N6T0RJCD
expected a -----BEGIN CERTIFICATE----- line but found none
E0102 13:16:18.000001       1 token.go:172] Token::new failed
0/3 nodes are available: 1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }
vault.getSecret("db-credentials") getPassword("Your login") setPasswordEncoder("bcrypt") setTokenUrl("/oauth")
InvalidToken("expired") UnexpectedToken("}") Unexpected token ('<') MissingCredentials("no profile")
setPassword(os.getenv("DB_PASSWORD")) setToken(env["API_TOKEN"]) setPassword("") setPassword(password) said "no"
at com.example.User.setPassword(User.java:42) in "main"
{"msg":"calling setPassword(user","level":"info"}
ERR AUTH <password> called without any password configured for the default user
NOAUTH Authentication required. AUTH failed: WRONGPASS invalid username-password pair
AUTH service started
AUTH successful
AUTH service unavailable
gateway -> auth backend
Error: Auth("failed to run the plugin") Credentials("no provider in the chain")
INFO AUTH user logged in
AUTH user=bob123 result=ok
250 AUTH PLAIN LOGIN
starting auth server2 with scopes ["auth","billing"] in container "auth" of pod "web"
{"imagePullSecrets":["registry"],"secrets":[{"name":"db"}],"resources":["secrets","pods"],"tokens":[]}
missing secrets: [db, cache] and tokens=1,024 secrets=3
could not mount secrets: [secret "db" not found, secret "tls" not found]
secrets:⏎- name: db⏎- name: tls
the session token argument is mandatory, and a secret key value was expected
Post "https://policy.shop.svc:443/webhook/validate-apps-v1-deployment?timeout=10s": EOF
POST /webhooks/github 200, ran /etc/hooks/prestart.sh and /hooks/PaymentSucceededHandler
invalid port "tcp://10.0.0.1:80" in REDIS_PORT, invalid port ":99999" after host, invalid port ":${PORT}" after host
"#;

fn lines(table: &str) -> impl Iterator<Item = String> {
    table.trim_matches('\n').lines().map(|line| line.replace('⏎', "\n"))
}

fn generated(alphabet: &str, length: usize, seed: u64) -> String {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    });
    states
        .skip(2)
        .take(length)
        .map(|state| char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()]))
        .collect()
}

fn redact(text: &str) -> String {
    Redactor::default().redact(text).into_owned()
}

/// Reports every line that differs, not only the first.
fn assert_all(cases: impl IntoIterator<Item = (String, String)>) {
    let wrong = cases.into_iter().filter(|(text, want)| redact(text) != *want);
    let wrong: Vec<_> = wrong.map(|(text, _)| format!("{text}\n  gave {}", redact(&text))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_hidden(form: &str, secrets: &[String]) {
    assert_all(secrets.iter().map(|secret| (form.replace('§', secret), form.replace('§', MARK))));
}

#[test]
fn hides_a_weak_secret_in_every_form_and_keeps_the_rest() {
    assert_all(lines(FORMS).map(|form| (form.replace('§', "hunter2x"), form.replace('§', MARK))));
}

#[test]
fn keeps_what_a_diagnosis_needs() {
    let digest = generated(HEX, 64, 1);
    let digests = [
        format!("Pulled registry.example.com:5000/app:1.2@sha256:{digest}"),
        format!("docker-pullable://app@sha256:{digest} containerd://{digest}"),
        format!("failed to set up sandbox container \"{digest}\": no network"),
        format!("image: app:{0} commit={0} trace_id={1}", &digest[..40], &digest[..32]),
    ];
    assert_all(lines(KEPT).chain(digests).map(|line| (line.clone(), line)));
}

#[test]
fn hides_the_whole_of_an_awkward_password() {
    for (form, secret) in [
        ("postgres://app:§@db/orders?x=1", "p@ss/w#rd:1"),
        ("mysql://app:§@db.example.org/orders?tls=true: bad userinfo", "a^b$c#d?e"),
        ("mysql://app:§@db.example.org?tls=true", "p@ss?w0rd"),
        ("https://§@git.example.com/app.git", "abcdefabcdefabcdefabcdef"),
        (r#"{"password":"§","n":1}"#, r#"a \"b\" c\\"#),
        ("password: '§' # x", "it''s mine"),
        ("password: §\nhost: db", "correct horse battery"),
        ("password: §", "secret"),
        ("curl -u § https://example.com", "admin:hunter2x"),
        ("login with password: § failed", "swordfish"),
        ("got token: § from the vault", "swordfish"),
        ("password=§ next", "a,b;c&d)e\"f"),
        ("password=§ next", "pässwörd✓"),
        ("Server=db;Pwd=§;Port=1", "two words"),
        ("Cookie: §\nHost: a", "theme=dark; sid=abc"),
        ("<password>§</password>", " padded "),
        ("AUTH §", "swordfish"),
        ("AUTH app §\nOK", "swordfish"),
        ("*2\r\n$4\r\nAUTH\r\n$9\r\n§\r\n", "two words"),
        ("setPassword(\"§\")", "a), b"),
        ("API_KEYS=§ PORT=80", "one,two"),
        ("passwords: [§]", "one, two"),
        ("password=\"§", "cut off by a limi"),
        (r#"{"pin":§,"n":1}"#, "4821"),
        (r#"{"url":"/in?password\u003d§"}"#, "AAA0a_A___a*0a"),
        ("mysql -u root -p§ orders", "aebaaA0__axaA_*0a"),
        ("to=%3Fpassword%3D§ done", "a0AAAAAAaa0aa00a"),
    ] {
        assert_hidden(form, &[secret.into()]);
    }
}

#[test]
fn hides_password_fragments_that_a_url_parser_repeats() {
    let cases = [
        r#"parse "amqp://app:§/7z@mq.example.org/": invalid port ":§" after host"#,
        r#"{"error":"parse \"amqp://app:§#7z@mq/\": invalid port \":§\" after host"}"#,
        r#"redis://app:§?7z@cache failed: NumberFormatException: For input string: "§""#,
        r#"parse "amqp://app:xxxxx": invalid port ":§" after host"#,
        "ValueError: Port could not be cast to integer value as '§'",
    ];
    let build_expected =
        |case: &str| ["§/7z", "§#7z", "§?7z", "§"].iter().fold(case.to_owned(), |text, it| text.replace(it, MARK));
    assert_all(cases.map(|case| (case.replace('§', "swordfish"), build_expected(case))));
    // Hiding the role would reveal that it equals the password.
    assert_eq!(redact("pg://app:orders@db: no role orders"), "pg://app:[REDACTED]@db: no role orders");
}

#[test]
fn hides_the_token_in_a_webhook_path() {
    let token = generated(&BASE62[26..], 26, 5);
    let uuid = [8, 4, 4, 4, 12].map(|length| generated(HEX, length, 9)).join("-");
    for (form, secret) in [
        (r#"Post "https://im.example.org/hooks/§": EOF"#, token.clone()),
        ("POST /api/webhooks/§?wait=true 204", format!("1234567890/{token}")),
        ("https://example.org/webhookb2/§ failed", format!("{uuid}@{uuid}/IncomingWebhook/{uuid}")),
        (
            r#"Post \"https://operator.svc:443/attest/§?timeout=10s\": EOF"#,
            format!("countersign-token-{}", generated(HEX, 64, 2)),
        ),
        ("sent to https://hooks.example.org/services/§.", "T01/B02/abc".into()),
    ] {
        assert_hidden(form, &[secret]);
    }
}

#[test]
fn hides_the_rest_of_a_call_that_is_the_value_of_a_pair() {
    let shown = redact(r#"get(url, auth=HTTPBasicAuth("bob", "hunter2x"), timeout=3)"#);
    assert!(!shown.contains("hunter2x") && shown.ends_with("timeout=3)"), "{shown}");
}

#[test]
fn hides_keys_and_personal_data_wherever_they_stand() {
    let key = |prefix: &[&str], alphabet, length| prefix.concat() + &generated(alphabet, length, 7);
    let secrets = [
        key(&["AK", "IA"], &BASE62[..26], 16),
        key(&["gh", "p_"], "a", 36),
        key(&["xo", "xb-", "1234-5678-"], BASE62, 24),
        key(&["sk", "_live_"], BASE62, 24),
        key(&["sk", "-proj-"], BASE62, 48),
        key(&["AI", "za"], BASE62, 35),
        key(&["dop", "_v1_"], HEX, 64),
        [key(&["ey", "J"], BASE62, 17), key(&["ey", "J"], BASE62, 60), key(&[], BASE62, 43)].join("."),
        [13, 7, 18].map(|length| generated(BASE62, length, length as u64)).join("/"),
        key(&[], BASE62, 42) + "==",
        key(&[], &BASE62[26..], 32),
        "jane.doe+shop@mail.example.co.uk".into(),
        "jane%40example.com".into(),
        ["4111", "1111", "1111", "1111"].join(" "),
        ["5555", "5555", "5555", "4444"].join("-"),
        ["3782", "822463", "10005"].concat(),
    ];
    for form in ["§", "saw § today", "--anything=§ --next", r#"{"note":"a\n§"}"#, "(§), then", "it was §."] {
        assert_hidden(form, &secrets);
    }
    for form in ["--anything=§", "--anything § next", r#"{"x":"§"}"#, "  x: §"] {
        assert_hidden(form, &[generated(HEX, 32, 3), generated(HEX, 64, 4)]);
    }
}

#[test]
fn misses_hardly_any_random_value() {
    let base64 = format!("{BASE62}+/");
    for (alphabet, length, per_thousand) in [(BASE62, 20, 10), (BASE62, 32, 1), (&base64, 40, 1), (&base64, 64, 0)] {
        let values = (0..1000).map(|seed| generated(alphabet, length, seed));
        let missed = values.filter(|value| redact(value).replace(MARK, "").len() >= 16).count();
        assert!(missed <= per_thousand, "{missed} of length {length}");
    }
}

#[test]
fn hides_a_pem_body_however_it_is_cut_or_wrapped() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA {} KEY-----", "PRIVATE"));
    let body = [generated(BASE62, 64, 1), "A".repeat(64), "Qw9z".into()];
    for separator in ["\n", "\r\n", "\n    ", r"\n", " "] {
        let body = body.join(separator);
        for text in [
            format!("before\n{begin}{separator}{body}{separator}{end}\nafter it"),
            format!("before\n{begin}{separator}{body}\nafter it"),
            format!("before it all:\n{body}{separator}{end}\nafter it"),
        ] {
            let shown = redact(&text);
            assert!(!shown.contains("AAAA") && !shown.contains("Qw9z"), "{shown}");
            assert!(shown.starts_with("before") && shown.ends_with("\nafter it"), "{shown}");
        }
    }
    let prefixed = redact(&format!("INFO {}\nINFO Qw9z\nINFO {end}", body[0]));
    assert_eq!(prefixed, format!("INFO {MARK}\nINFO {MARK}\nINFO {end}"));
}

#[test]
fn sees_through_colour_and_invisible_characters() {
    for gap in ["\u{1b}[1;31m", r"\u001b[0m", "\u{200b}", "\u{ad}", "\u{202e}", "\0"] {
        for text in [
            format!("pass{gap}word=hunter2x end"),
            format!("{gap}password{gap}={gap}hunt{gap}er2x{gap} end"),
            format!("postgres:/{gap}/app:hunter2x{gap}@db end"),
            format!("INFO{gap}--password hunter2x end"),
            format!("hunt{gap}er2x@example.com end"),
        ] {
            let shown = redact(&text);
            assert!(!shown.contains("hunt") && !shown.contains("er2x") && shown.ends_with(" end"), "{shown:?}");
        }
    }
}

#[test]
fn judges_a_value_by_its_name_and_an_argument_by_its_flag() {
    let redactor = Redactor::default();
    let hex = generated(HEX, 40, 1);
    for (name, value, want) in [
        ("DB_PASSWORD", "two words", MARK),
        ("tls.key", "x", MARK),
        ("kubectl.kubernetes.io/last-applied-configuration", "{}", MARK),
        ("ANYTHING", &hex, MARK),
        ("GIT_COMMIT", &hex, &hex),
        ("DATABASE_URL", "mysql://a:b@db/x", "mysql://a:[REDACTED]@db/x"),
        ("PASSWORD_FILE", "/run/secrets/db", "/run/secrets/db"),
        ("API_KEYS", "one,two", MARK),
        ("MAX_TOKENS", "4096", "4096"),
        ("IMAGE_PULL_SECRETS", "registry", "registry"),
        ("AUTH_ENABLED", "true", "true"),
        ("KEYCLOAK_REALM", "shop", "shop"),
    ] {
        assert_eq!(redactor.named_value(name, value), want, "{name}");
    }
    let shown = redactor.arguments(&["/bin/mysql", "-pabc", "--token", "a b", "--password", "--port", "80"]);
    assert_eq!(shown, ["/bin/mysql", "-p[REDACTED]", "--token", MARK, "--password", "--port", "80"]);
    assert_eq!(redactor.arguments(&["redis-cli", "AUTH", "abc"]), ["redis-cli", "AUTH", MARK]);
}

#[test]
fn applies_an_administrators_patterns_within_limits() {
    let redactor = Redactor::new(&[r"CUST-\d+".into(), r"badge=(?<secret>\w+)".into(), "RED".into()]).unwrap();
    assert_eq!(
        redactor.redact("CU\u{200b}ST-12 has badge=x7, token=y"),
        "[REDACTED] has badge=[REDACTED], token=[REDACTED]"
    );
    assert_eq!(redactor.named_value("badge", "x7"), MARK);
    for (patterns, advice) in [
        (vec!["(".into()], "RE2"),
        (vec![r"(\w{999}){999}".into()], "small repeat counts"),
        (vec!["a*".into()], "at least one character"),
        (vec!["a".repeat(MAX_PATTERN_BYTES + 1)], "split it"),
        (vec!["a".into(); MAX_PATTERNS + 1], "joining"),
    ] {
        assert!(Redactor::new(&patterns).unwrap_err().to_string().contains(advice), "{advice}");
    }
}

#[test]
fn clips_only_after_redacting() {
    assert_eq!(Redactor::default().line("a\nb://u:hunter2x@db/orders", 15), r"a\nb://u:[RE…");
}

/// Quadratic work on any of these would not end in the time that a test run has.
#[test]
fn gets_through_long_runs_of_its_own_triggers() {
    for unit in [
        "password=",
        "token:",
        "a://b:",
        "@",
        "-----END ",
        "-----BEGIN ",
        "eyJ_",
        "sk-_",
        "--token ",
        "\\",
        "4 ",
        "setToken(",
        "auth(\"\"",
        "auth(\"x\"",
        "- \"\" secrets:\n",
        "tokens:[a ",
        "tokens=",
        "<token> ",
        "AUTH ",
        "/hooks/",
        "a://b:ccc/d@",
        "invalid port \"",
        "AUTH x,",
        "token=\"\" ",
    ] {
        let text = unit.repeat(60_000 / unit.len()) + "\n\npassword=hunter2x";
        assert!(!redact(&text).contains("hunter2x"), "{unit}");
    }
}

fn jumble() -> impl Strategy<Value = String> {
    let pieces = "password|token|Cookie|value|name|--secret|-p|mysql|Bearer |=|:|: | |\n|\r\n|\"|'|\\|\\\"|[|]|{|}|<|>|,|;|&|@|://|%3D|a.io|x7|é|日|\u{1b}[0m|\u{200b}|-----BEGIN A-----|-----END A-----|-----|4111|[REDACTED]|eyJ|- |(|)|AUTH|tokens|args";
    let piece = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_keeps_its_lines_and_is_stable(text in jumble()) {
        let once = redact(&text);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(redact(&once), once);
    }

    #[test]
    fn the_result_does_not_depend_on_the_secret(
        form in prop::sample::select(lines(FORMS).collect::<Vec<_>>()),
        secret in "[a-zA-Z][a-zA-Z0-9_.!*~-]{5,40}[0-9][a-z]",
        neighbour in prop::sample::select(lines(KEPT).collect::<Vec<_>>()),
    ) {
        let text = format!("{neighbour}\n{form}\n{neighbour}");
        prop_assert_eq!(redact(&text.replace('§', &secret)), text.replace('§', MARK));
    }

    #[test]
    fn generated_names_and_digests_stay(
        name in "[a-z]{2,12}(-[a-z]{2,9}){0,2}-[bcdfghjklmnpqrstvwxz2456789]{10}-[bcdfghjklmnpqrstvwxz2456789]{5}",
        uid in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        digest in "[0-9a-f]{64}",
    ) {
        let text = format!("pod=shop/{name} uid={uid} /var/log/pods/shop_{name}_{uid}/App/0.log app@sha256:{digest}");
        prop_assert_eq!(redact(&text), text);
    }
}

#[test]
fn hides_the_last_applied_manifest_within_any_text() {
    let key = "kubectl.kubernetes.io/last-applied-configuration";
    let manifest = r#"{"kind":"Secret","data":{"db":"aHVudGVyMg=="}}"#;
    assert_hidden(&format!(r#"patch {{"{key}":"§","team":"a"}} failed"#), &[manifest.replace('"', "\\\"")]);
    assert_hidden(&format!("annotations:\n  {key}: |\n    §\n  team: a"), &[manifest.into()]);
    assert_hidden(&format!("map[{key}:§\n team:a]"), &[manifest.into()]);
}

#[test]
fn judges_a_value_by_a_name_that_comes_after_it() {
    let pairs = r#"[{"value":"hunter2","name":"DB_PASSWORD"},{"value":"eu","name":"REGION"}]"#;
    assert_eq!(Redactor::default().redact(pairs), pairs.replace("hunter2", "[REDACTED]"));
}

#[test]
fn an_element_that_closes_in_the_next_line_is_hidden() {
    assert!(!Redactor::default().redact("<password> hunter2\n</password>").contains("hunter2"));
}
