//! A client for D1's HTTP API. The API token is sent in a header, and never appears in a message.

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::pace;
use crate::http;
use crate::model::*;
use crate::store::driver::EachRow;
use crate::store::driver::value::Value;

const TOKEN: &str = "CLOUDFLARE_API_TOKEN";
/// The variable that overrides the API's address. Wrangler reads the same one.
const BASE: &str = "CLOUDFLARE_API_BASE_URL";
const USUAL_BASE: &str = "https://api.cloudflare.com/client/v4";
const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: u64 = 64 << 20;
/// How often a request is tried after a 429 or 5xx, and the longest `Retry-After` that is obeyed.
const TRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The address and credentials with which SQL statements are sent to one D1 database.
pub struct Api {
    client: http::Client,
    token: String,
}

/// The result of one D1 statement: its column names, and its rows as JSON values.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Json>>,
}

impl Api {
    pub fn new(url: &ServerUrl) -> Result<Self> {
        let is_id = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let path = url.secret().split_once("://").map_or("", |(_, path)| path);
        let (account, database) = path.trim_end_matches('/').split_once('/').unwrap_or_default();
        if !is_id(account) || !is_id(database) {
            let message = "a D1 database is named d1://ACCOUNT_ID/DATABASE_ID";
            return Err(Error::new(Code::Missing, message)
                .hint("`wrangler whoami` and `wrangler d1 list` print them"));
        }
        let variable = |name| {
            Some(std::env::var(name).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let token = variable(TOKEN).ok_or_else(|| {
            Error::new(Code::Permission, format!("{TOKEN} is not set"))
                .hint("set it to an API token with the permission D1 Read")
        })?;
        let base = variable(BASE).unwrap_or_else(|| USUAL_BASE.to_owned());
        let address =
            format!("{}/accounts/{account}/d1/database/{database}/raw", base.trim_end_matches('/'));
        let client = http::Client::new(&address, TIMEOUT)
            .map_err(|why| Error::new(Code::Unavailable, format!("D1 {why}")))?;
        Ok(Self { client, token })
    }

    /// Gives `each` the rows of `sql`. `page` says how many to fetch in one request, given how many came before.
    pub fn pages(
        &self,
        sql: &str,
        params: &[Value],
        page: impl Fn(usize) -> usize,
        each: EachRow,
    ) -> Result<()> {
        let (params, mut offset) = (Vec::from_iter(params.iter().map(parameter)), 0);
        loop {
            let page = page(offset);
            let paged = format!("SELECT * FROM ({sql}\n) LIMIT {page} OFFSET {offset}");
            let rows = self.ask(&paged, &params)?.rows;
            let stops = |row: &Vec<Json>| each(&Vec::from_iter(row.iter().map(cell))).is_break();
            if rows.iter().any(stops) || rows.len() < page {
                return Ok(());
            }
            offset += page;
        }
    }

    pub fn ask(&self, sql: &str, params: &[Json]) -> Result<Rows> {
        let (body, mut tries) = (json!({ "sql": sql, "params": params }).to_string(), 0);
        let lost = |error: &(dyn std::error::Error + 'static)| {
            let message = format!("the request to D1 {}", self.client.failure(error));
            Error::new(Code::Unavailable, message)
                .hint(format!("check the network, {TOKEN} and {BASE}"))
        };
        loop {
            pace::wait_for_turn();
            let request = self.client.post(&body).bearer_auth(&self.token);
            let response = request.send().map_err(|error| lost(&error))?;
            let status = response.status().as_u16();
            let retry_after = response.headers().get("Retry-After");
            let asked = retry_after.and_then(|wait| wait.to_str().ok()?.trim().parse().ok());
            tries += 1;
            let wait = asked.map_or(LONGEST_WAIT * tries / 10, Duration::from_secs);
            if (status == 429 || status >= 500) && tries < TRIES && wait <= LONGEST_WAIT {
                std::thread::sleep(wait);
                continue;
            }
            let mut bytes = Vec::new();
            response.take(LARGEST_ANSWER).read_to_end(&mut bytes).map_err(|error| lost(&error))?;
            if bytes.len() as u64 == LARGEST_ANSWER {
                return Err(lost(&std::io::Error::other("the answer is too large")));
            }
            return self.rows(status, serde_json::from_slice(&bytes).unwrap_or_default());
        }
    }

    /// Extracts the rows from a response. Even a 200 may hold an error, for the request or the
    /// statement.
    fn rows(&self, status: u16, mut answer: Json) -> Result<Rows> {
        let is_success =
            status == 200 && answer["success"] == true && answer["result"][0]["success"] != false;
        if is_success
            && let Some(results) = answer.pointer_mut("/result/0/results")
            && results["rows"].is_array()
            && let Ok(rows) = serde_json::from_value(results.take())
        {
            return Ok(rows);
        }
        let paths = ["/errors/0/message", "/result/0/error"];
        let reason = match paths.iter().find_map(|path| answer.pointer(path)?.as_str()) {
            Some(reason) => excerpt(&reason.replace(&self.token, "..."), 300),
            None => "no rows and no reason".to_owned(),
        };
        let (code, hint) = match status {
            401 | 403 => {
                (Code::Permission, "the token needs the permission D1 Read on that account")
            }
            404 => (Code::Missing, "check the ids of the account and of the database"),
            429 => {
                (Code::Unavailable, "the account's limit on requests is used up; read less often")
            }
            500.. => (Code::Unavailable, "try again"),
            _ => (Code::Unreadable, "check the database's tables"),
        };
        Err(Error::new(code, format!("D1 answered HTTP {status}: {reason}")).hint(hint))
    }
}

fn parameter(value: &Value) -> Json {
    match value {
        Value::Int(number) => (*number).into(),
        Value::Real(number) => (*number).into(),
        Value::Text(_) => value.string().into(),
        Value::Null | Value::Blob(_) => Json::Null,
    }
}

fn cell(json: &Json) -> Value<'_> {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Int((*value).into()),
        Json::Number(number) => {
            number.as_i64().map_or(Value::Real(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(bytes) => Value::Blob(Cow::Owned(
            bytes.iter().filter_map(|byte| byte.as_u64()?.try_into().ok()).collect(),
        )),
        Json::Object(_) => json.to_string().into(),
    }
}
