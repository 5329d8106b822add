//! HTTP for the webhook and the ping. Their addresses are secrets, so no error quotes one.

use ureq::http::Response;

use super::config::Address;
use crate::http;
use crate::model::*;

pub fn post(address: &Address, json: &str, timeout: Span) -> Result<(), String> {
    check(
        http::agent(address.secret(), timeout.as_duration())
            .post(address.secret())
            .content_type("application/json")
            .send(json),
    )
}

pub fn get(address: &Address, timeout: Span) -> Result<(), String> {
    check(http::agent(address.secret(), timeout.as_duration()).get(address.secret()).call())
}

fn check(response: Result<Response<ureq::Body>, ureq::Error>) -> Result<(), String> {
    match response {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("was answered with HTTP {}", response.status().as_u16())),
        Err(error) => Err(http::failure(&error)),
    }
}
