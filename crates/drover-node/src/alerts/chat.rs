//! What each chat service wants in a request, and what its answer means.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_core::Time;
use drover_core::limits::cut;
use reqwest::Url;
use serde_json::{Value, json};

const WECOM_BYTES: usize = 2_048;
/// Within the limits of the others, even when all of it has to be escaped.
const MESSAGE_BYTES: usize = 4_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chat {
    Slack,
    DingTalk,
    WeCom,
    Feishu,
}

impl Chat {
    pub fn key(self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::DingTalk => "dingtalk",
            Self::WeCom => "wecom",
            Self::Feishu => "feishu",
        }
    }

    /// DingTalk and WeCom take 20 messages a minute, and DingTalk mutes a bot that sends more.
    pub fn spacing(self) -> Duration {
        match self {
            Self::Slack | Self::Feishu => Duration::from_secs(1),
            Self::DingTalk | Self::WeCom => Duration::from_millis(3_200),
        }
    }

    /// The request's body. DingTalk's signature is added to `url`.
    pub fn compose(self, text: &str, url: &mut Url, secret: Option<&str>, now: Time) -> Value {
        let text = self.without_markup(text);
        let mut body = match self {
            Self::Slack => json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }),
            Self::DingTalk | Self::WeCom => json!({ "msgtype": "text", "text": { "content": text } }),
            Self::Feishu => json!({ "msg_type": "text", "content": { "text": text } }),
        };
        match (self, secret) {
            (Self::DingTalk, Some(secret)) => {
                let signature = sign(secret, &format!("{}\n{secret}", now.0));
                url.query_pairs_mut().append_pair("timestamp", &now.0.to_string()).append_pair("sign", &signature);
            }
            (Self::Feishu, Some(secret)) => {
                let seconds = now.0 / 1000;
                body["timestamp"] = seconds.to_string().into();
                body["sign"] = sign(&format!("{seconds}\n{secret}"), "").into();
            }
            _ => {}
        }
        body
    }

    /// All but Slack refuse with HTTP 200 and a code.
    pub fn judge(self, answer: &[u8]) -> Result<(), String> {
        let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
        let code = match self {
            Self::Slack => None,
            Self::DingTalk | Self::WeCom => answer["errcode"].as_i64(),
            Self::Feishu => answer["code"].as_i64(),
        };
        let Some(code) = code.filter(|code| *code != 0) else { return Ok(()) };
        let fix = match (self, code) {
            (Self::DingTalk, 310_000) => {
                "check `secret`, this machine's clock, and that `prefix` has the bot's keyword"
            }
            (Self::Feishu, 19_021) => "check `secret` and this machine's clock",
            (Self::Feishu, 19_022) => "add this machine to the bot's list of IP addresses",
            (Self::Feishu, 19_024) => "put the bot's keyword in `prefix`",
            _ => "check the address and the bot's settings",
        };
        Err(format!("it refused the message with code {code}; {fix}"))
    }

    /// Even in a text message, tags mention everybody or disguise links. Only Slack has a way to escape them.
    fn without_markup(self, text: &str) -> String {
        let mut text = match self {
            Self::Slack => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            _ => text.replace('<', "＜").replace("](", "] ("),
        };
        cut(&mut text, if self == Self::WeCom { WECOM_BYTES } else { MESSAGE_BYTES });
        text
    }
}

fn sign(key: &str, message: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), message.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_match_known_values() {
        let (mut url, now) = (Url::parse("https://example.com/send?access_token=a").unwrap(), Time(1_700_000_000_000));
        let body = Chat::Feishu.compose("", &mut url, Some("test"), now);
        assert_eq!([&body["timestamp"], &body["sign"]], ["1700000000", "eSJQnOl8XqPTMPHWz9e5IzeHS/tqoc68g2967ekIPmg="]);

        Chat::DingTalk.compose("", &mut url, Some("SECtest"), now);
        let query = "access_token=a&timestamp=1700000000000&sign=aZLLrriXgn05YbwaGR7knYsLeJADjr9NwLaNNKpxh4g%3D";
        assert_eq!(url.query(), Some(query));
    }
}
