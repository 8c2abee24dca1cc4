//! One-time codes, which bring the token to a browser or to the app on another computer. An address is kept in
//! histories and scrollback, so the token itself is never part of one.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use client::{Access, CodeRequest, SignIn, SignInCode};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use study::{Code, Failure};
use subtle::ConstantTimeEq;

use super::{Routes, routes};
use crate::Server;
use crate::error::ApiResult;

const LONGEST_LIFE_SECONDS: u32 = 600;
const MOST_CODES: usize = 32;

pub(super) fn routes() -> Routes {
    routes!(sign_in, new_code)
}

/// The secrets of one process. They outlast a move of the data directory, and nothing else.
pub(crate) struct Secrets {
    pub token: String,
    /// Public. By it a client tells this runtime from whatever has its port later.
    pub instance: String,
    codes: Mutex<Vec<SignInCode>>,
}

fn random_text() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

impl Secrets {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { token: random_text() + &random_text(), instance: random_text(), codes: Mutex::default() })
    }

    pub fn new_code(&self, request: &CodeRequest) -> SignInCode {
        let seconds = request.seconds.unwrap_or(u32::MAX).min(LONGEST_LIFE_SECONDS);
        let expires_at = Timestamp::now() + SignedDuration::from_secs(seconds.into());
        let code = SignInCode { code: random_text(), expires_at };
        let mut codes = self.codes.lock();
        codes.insert(0, code.clone());
        codes.truncate(MOST_CODES);
        code
    }

    fn redeem(&self, given: &str) -> bool {
        let mut codes = self.codes.lock();
        let found = codes.iter().position(|it| it.code.as_bytes().ct_eq(given.as_bytes()).into());
        found.is_some_and(|index| codes.remove(index).expires_at > Timestamp::now())
    }
}

/// Exchange a code for the token, once.
#[utoipa::path(post, path = "/sign-in", security(()), request_body = SignIn, responses((status = OK, body = Access)))]
async fn sign_in(
    State(Server { secrets, .. }): State<Server>,
    Json(SignIn { code }): Json<SignIn>,
) -> ApiResult<Access> {
    if !secrets.redeem(&code) {
        let message = "This link has been used, has expired, or is another runtime's.";
        let hint = "On the runtime's machine, `scientific-agent link` prints a new one.";
        return Err(Failure::new(Code::Unauthorized, message, hint).into());
    }
    tracing::info!("a sign-in link was used");
    Ok(Json(Access { token: secrets.token.clone(), instance: secrets.instance.clone() }))
}

/// Make a code for the link `http://127.0.0.1:PORT/#code=CODE`.
#[utoipa::path(post, path = "/sign-in/codes", request_body = CodeRequest, responses((status = OK, body = SignInCode)))]
async fn new_code(State(server): State<Server>, Json(request): Json<CodeRequest>) -> Json<SignInCode> {
    Json(server.secrets.new_code(&request))
}
