//! Passes: what a browser keeps in place of the token that it signed in with.
//!
//! A pass is its expiry time, signed with that token. So it outlives a restart, works on every node that has the
//! token, dies with the token, and does not give the token away.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use drover_core::Time;
use subtle::ConstantTimeEq;

use super::Operator;
use crate::config::{Role, Tokens};

/// Somebody who has signed in.
pub struct Session {
    pub role: Role,
    /// Only the dashboard's own pages know it, so it shows that a request comes from one of them.
    pub proof: String,
}

impl Session {
    pub const LIFETIME: Duration = Duration::from_hours(7 * 24);

    pub fn is_proved_by(&self, presented: &[u8]) -> bool {
        self.proof.as_bytes().ct_eq(presented).into()
    }
}

impl Operator {
    /// A pass for the holder of the admin or the read token.
    pub fn sign_in(&self, token: &[u8]) -> Option<String> {
        let role = self.role_of(token).filter(|role| *role != Role::Push)?;
        let expiry = (Time::now() + Session::LIFETIME).0;
        self.with_tokens(|tokens| Some(format!("{expiry}.{}", sign(tokens, role, "pass", expiry))))
    }

    pub fn session(&self, pass: &str) -> Option<Session> {
        let (expiry, signature) = pass.split_once('.')?;
        let expiry = expiry.parse().ok().filter(|expiry| Time(*expiry) > Time::now())?;
        self.with_tokens(|tokens| {
            let signed =
                |role: &Role| sign(tokens, *role, "pass", expiry).as_bytes().ct_eq(signature.as_bytes()).into();
            let role = [Role::Admin, Role::Read].into_iter().find(signed)?;
            Some(Session { role, proof: sign(tokens, role, "proof", expiry) })
        })
    }
}

fn sign(tokens: &Tokens, role: Role, purpose: &str, expiry: u64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, tokens.of(role).expose().as_bytes());
    BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, format!("drover {purpose} {role} {expiry}").as_bytes()))
}
