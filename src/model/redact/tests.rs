use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// In each text, the secret is between « and ».
const WITH_SECRETS: &[&str] = &[
    "cannot connect to postgres://app:«s3cret»@db:5432/app: timed out",
    "postgres://app:«12/a?b@c»@db/app and redis://:«pässwort»@cache",
    "amqp://a:«one»@h1,amqp://b:«two»@h2",
    "git clone https://«ghp_abc123»@example.com/repo.git",
    "https://«sk_live_1»:@api.example.com/v1",
    r#"got {"dsn":"mysql:\/\/app:«s3cret»@db"}"#,
    "GET https://api.example.com/v1?page=2&api_key=«abc123»&q=x failed",
    "Max retries exceeded with url: /v1/models?key=«abc123» (Caused by a timeout)",
    "'https://example.com/cb#access_token=«abc.def»'",
    "https://b.example.com/o?X-Amz-Signature=«f00»&amp;x=1",
    "postgres:///runs?pass%77ord=«a&b»&host=/run",
    "host=db password=«s3;cret» dbname=app",
    r"host=db password = '«it\'s mine»' dbname=app",
    "host=db password=«a&b=c» dbname=app",
    "PGPASSWORD=«s3cret» psql -h db",
    "Server=db;User Id=sa;Password=«two words»;Encrypt=true",
    "Password=«two words»;Server=db",
    "Server=db; Pwd=«s3cret»; failed; try again",
    "Driver={ODBC 18};PWD={«a;b}}c»};UID=sa",
    r#"Server=db;Password="«a;b»";"#,
    "AccountName=x;AccountKey=«YWJj+/==»;EndpointSuffix=y",
    "jdbc:sqlserver://db:1433;user=sa;password=«s3cret»",
    "Server=db; Token=«s3cret»; failed",
    "GITHUB_TOKEN=«ghp_abc» git push",
    "nats://«s3cret»@h:4222 and redis://«s3cret»@cache",
    "app:«s3cret»@db:5432/app and scott/«tiger»@db:1521/orcl",
    "/login?next=postgres%3A%2F%2Fapp%3A«s3cret»%40db",
    "jdbc:oracle:thin:scott/«tiger»@db:1521/orcl",
    "dial app:«s3cret»@tcp(db:3306)/app",
    "curl -H 'authorization: bearer «abc»' -H 'X-Api-Key: «def»'",
    "refused Bearer «eyJhbGciOi.J9-x»",
    "POST https://hooks.slack.com/services/«T01/B02/abcDEF» gave 404",
    "https://discord.com/api/webhooks/123/«abc-DEF_123»?wait=true",
];

#[test]
fn each_form_of_secret_is_masked_and_the_rest_is_kept() {
    for marked in WITH_SECRETS {
        let text = marked.replace(['«', '»'], "");
        let pieces = marked.split(['«', '»']).step_by(2);
        let masked = pieces.collect::<Vec<_>>().join(MASK);
        assert_eq!(redact(&text), masked);
        assert_eq!(redact(&masked), masked);
        let json = json!({ "message": text }).to_string();
        assert_eq!(redact_json(&json), json!({ "message": masked }).to_string());
    }
}

#[test]
fn ordinary_text_is_unchanged() {
    for text in [
        "postgres://ann@db:5432/runs?sslmode=verify-full&sslkey=/etc/ann.key",
        "https://example.com/@ann https://example.com:8443/@ann http://[::1]:80/@ann",
        "https://example.com/a:b@c https://example.com?to=ann@example.com",
        "mail ann@example.com at 12:30",
        "--token=3 lease_token=4; key=charge max_tokens=100 ?max_tokens=5",
        "password authentication failed for user ann",
    ] {
        assert!(matches!(redact(text), Cow::Borrowed(_)), "{}", redact(text));
    }
}

#[test]
fn json_keeps_its_ids_numbers_and_what_a_worker_needs() {
    let document = |payload: &str, other: &str| {
        let id = "https://h/?key=1";
        format!(
            r#"{{"payload":{{"db":"{payload}"}},"run":{{"run_id":"{id}","n":123456789012345678901,"detail":{{"id":"{other}"}},"answer":["{other}"]}}}}"#
        )
    };
    let (secret, masked) = ("redis://:pw@h", "redis://:***@h");
    assert_eq!(redact_answer(&document(secret, secret)), document(secret, masked));
    assert_eq!(redact_json(&document(secret, secret)), document(masked, masked));
}

#[test]
fn escapes_in_json_hide_no_secret() {
    for json in [
        r#"{"a":"https://h/?x=1\u0026token\u003ds3cret"}"#,
        r#"{"a":"\ud800 password=s3cret"}"#,
        r#"{"a":"{\"b\":\"password=\\\"s3cret\\\"\"}"}"#,
        r#"{"redis://:s3cret@h":1}"#,
    ] {
        let redacted = redact(json);
        assert!(!redacted.contains("s3cret"), "{redacted}");
        serde_json::from_str::<Value>(&redacted).unwrap();
    }
}

proptest! {
    #[test]
    fn any_text_leaves_json_valid(
        text in r#"(password=|\?key=|https://|x://|Bearer |@tcp\(|[a1é :@/;&='"{}\\\n]){0,24}"#
    ) {
        let json = json!({ "message": text }).to_string();
        let redacted: Value = serde_json::from_str(&redact_json(&json)).unwrap();
        prop_assert_eq!(&redacted["message"], &*redact(&text));
    }
}
