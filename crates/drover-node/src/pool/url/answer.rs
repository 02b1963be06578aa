//! What an endpoint's answer means for the job.

use drover_core::limits::{BULK_BYTES, ERROR_BYTES, cut, excerpt};
use drover_core::{Outcome, Size, Time};
use memchr::memmem;
use reqwest::header::{HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};

use super::Endpoint;
use crate::outbound::retry_after;
use crate::pool::printed::Printed;

/// Far more than is kept, because hanging up on a PHP script that is still printing ends it.
const MOST_READ: usize = BULK_BYTES;
const QUOTED_BYTES: usize = 2 << 10;

/// A body, of which only the beginning is kept once it is large.
struct Body {
    printed: Printed,
    start: Vec<u8>,
    has_marker: bool,
    is_whole: bool,
}

impl Endpoint<'_> {
    pub(super) async fn judge(&self, mut response: Response, max_payload: usize) -> reqwest::Result<Outcome> {
        let (status, body) = (response.status(), read(&mut response, self.expect_body, max_payload).await?);
        let header = |name: HeaderName| response.headers().get(name).and_then(|value| value.to_str().ok());
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
            && let Some(wait) = header(RETRY_AFTER).and_then(|value| retry_after(value, Time::now()))
        {
            return Ok(Outcome::Snoozed(wait));
        }
        let mut said = String::from_utf8_lossy(&body.start).into_owned();
        let fault = match (self.expect_body, header(LOCATION)) {
            (Some(marker), _) if status.is_success() && !body.has_marker => format!(" without {}", excerpt(marker)),
            _ if status.is_success() && body.is_whole => return Ok(body.printed.into_outcome()),
            _ if status.is_success() => {
                return Ok(Outcome::Done(Err(format!("the answer went on past {}", Size(MOST_READ as u64)))));
            }
            (_, Some(location)) if status.is_redirection() => {
                said = format!("It leads to {}", location.split('?').next().unwrap_or_default());
                "; redirects are not followed, so set `url` to the final address".into()
            }
            _ => String::new(),
        };
        // On a line of its own, since jobs are counted by the first line of their error.
        said = self.without_secrets(said.trim());
        cut(&mut said, QUOTED_BYTES);
        Ok(Outcome::failed(format!("{} answered {status}{fault}\n{said}", self.url).trim_end()))
    }
}

async fn read(response: &mut Response, marker: Option<&str>, max_payload: usize) -> reqwest::Result<Body> {
    let mut body = Body { printed: Printed::new(max_payload), start: Vec::new(), has_marker: false, is_whole: false };
    let (mut unsearched, mut length) = (Vec::new(), 0);
    while length <= MOST_READ {
        let Some(chunk) = response.chunk().await? else { return Ok(Body { is_whole: true, ..body }) };
        length += chunk.len();
        body.start.extend(chunk.iter().take(ERROR_BYTES - body.start.len()));
        body.printed.bytes.extend_from_slice(&chunk);
        body.printed.trim();
        if let Some(marker) = marker.filter(|_| !body.has_marker) {
            unsearched.extend_from_slice(&chunk);
            body.has_marker = memmem::find(&unsearched, marker.as_bytes()).is_some();
            // The marker may straddle two chunks.
            unsearched.drain(..unsearched.len().saturating_sub(marker.len()));
        }
    }
    Ok(body)
}
