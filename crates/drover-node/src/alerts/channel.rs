//! One try at handing an alert to a server. What a web server answers is never quoted: it may repeat the secret URL.

use std::sync::Arc;
use std::time::Duration;

use drover_core::Time;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Serialize;

use super::alert::Alert;
use super::chat::Chat;
use super::mail::MailSettings;
use crate::config::Secret;
use crate::outbound::{self, HttpUrl, SigningKey};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const ANSWER_BYTES: usize = 16 << 10;

#[derive(Clone, PartialEq)]
pub(super) struct Channel {
    pub route: Route,
    pub secret: Option<Secret>,
    pub prefix: String,
}

#[derive(Clone, PartialEq)]
pub(super) enum Route {
    Mail(Arc<MailSettings>),
    Webhook(HttpUrl),
    Chat(Chat, HttpUrl),
}

pub(super) struct Undelivered {
    pub reason: String,
    pub outlook: Outlook,
}

#[derive(Clone, Copy)]
pub(super) enum Outlook {
    /// The server is down or busy, and may have said for how long.
    Passing(Option<Duration>),
    /// It would not take this message.
    Refused,
    /// It asks for no further try.
    Gone,
}

impl Undelivered {
    pub fn passing(reason: String) -> Self {
        Self { reason, outlook: Outlook::Passing(None) }
    }

    pub fn refused(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), outlook: Outlook::Refused }
    }
}

impl Channel {
    /// Its key in the config.
    pub fn kind(&self) -> &'static str {
        match &self.route {
            Route::Mail(_) => "email",
            Route::Webhook(_) => "webhook",
            Route::Chat(chat, _) => chat.key(),
        }
    }

    pub fn target(&self) -> String {
        match &self.route {
            Route::Mail(mail) => mail.target(),
            Route::Webhook(url) | Route::Chat(_, url) => url.to_string(),
        }
    }

    /// The least time between two messages.
    pub fn spacing(&self) -> Duration {
        match &self.route {
            Route::Mail(_) | Route::Webhook(_) => Duration::ZERO,
            Route::Chat(chat, _) => chat.spacing(),
        }
    }

    pub async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let sending = async {
            match &self.route {
                Route::Mail(mail) => mail.send(alert, &self.prefix).await,
                Route::Webhook(url) => self.call_webhook(url, alert).await,
                Route::Chat(chat, url) => self.post_in_chat(*chat, url, alert).await,
            }
        };
        let silent = |_| Err(Undelivered::passing(format!("no answer came within {} s", TIME_LIMIT.as_secs())));
        tokio::time::timeout(TIME_LIMIT, sending).await.unwrap_or_else(silent)
    }

    async fn call_webhook(&self, url: &HttpUrl, alert: &Alert) -> Result<(), Undelivered> {
        #[derive(Serialize)]
        struct Body<'a> {
            #[serde(flatten)]
            alert: &'a Alert,
            text: String,
        }
        let body = Body { alert, text: alert.text(&self.prefix) };
        let body = serde_json::to_vec(&body).map_err(Undelivered::refused)?;
        let mut request = outbound::post(url.expose()).map_err(Undelivered::passing)?;
        if let Some(secret) = &self.secret {
            let key = SigningKey::new(secret.expose()).map_err(Undelivered::refused)?;
            for (name, value) in key.headers(&alert.id, Time::now(), &body) {
                request = request.header(name, value);
            }
        }
        post_json(request, body).await.map(drop)
    }

    async fn post_in_chat(&self, chat: Chat, url: &HttpUrl, alert: &Alert) -> Result<(), Undelivered> {
        let (mut url, secret) = (url.expose().clone(), self.secret.as_ref().map(Secret::expose));
        let body = chat.compose(&alert.text(&self.prefix), &mut url, secret, Time::now());
        let request = outbound::post(&url).map_err(Undelivered::passing)?;
        let (mut response, mut answer) = (post_json(request, body.to_string().into()).await?, Vec::new());
        while answer.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            answer.extend_from_slice(&chunk);
        }
        chat.judge(&answer).map_err(Undelivered::refused)
    }
}

async fn post_json(request: RequestBuilder, body: Vec<u8>) -> Result<Response, Undelivered> {
    let response = request.header(CONTENT_TYPE, "application/json").body(body).send().await.map_err(broken)?;
    let status = response.status();
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let later = Outlook::Passing(asked.and_then(|value| outbound::retry_after(value, Time::now())));
    let (outlook, fix) = match status {
        _ if status.is_success() => return Ok(response),
        _ if status.is_server_error() => (later, ""),
        _ if status.is_redirection() => (Outlook::Refused, "; redirects are not followed, so give the final address"),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => (later, ""),
        StatusCode::GONE => (Outlook::Gone, "; give a new address"),
        _ => (Outlook::Refused, "; check the address and the secret"),
    };
    Err(Undelivered { reason: format!("it answered {status}{fix}"), outlook })
}

fn broken(error: reqwest::Error) -> Undelivered {
    Undelivered::passing(outbound::explain(error))
}
