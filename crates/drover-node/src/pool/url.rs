//! The `url` runner: each place in the pool posts one job at a time to a web endpoint.

mod answer;
mod form;
mod secrets;
mod settings;

use bytes::Bytes;
use drover::Record;
use drover::runner::{Order, Ticket};
use drover_core::{Failure, Interruption, Outcome, Retry, Time};
use drover_supervisor::{Departure, Request};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use reqwest::header::CONTENT_TYPE;

pub(crate) use self::settings::Endpoint;
pub use self::settings::{BodyFormat, Headers};
use super::Gate;
use super::place::Place;
use crate::crew::Post;
use crate::outbound;
use crate::recipe::Recipe;

/// With all that is not ASCII, so that `rawurldecode()` gives a header's text back exactly.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
const ESCAPED_WHEN_SIGNED: &AsciiSet = &ESCAPED.add(b'.');

/// Web servers refuse a header of more than 8 KiB.
const LARGEST_PREVIOUS: usize = 4 << 10;

pub(crate) async fn keep(recipe: &Recipe, endpoint: Endpoint<'_>, gate: &Gate, post: &mut Post) -> Departure {
    let Some(mut place) = Place::take(recipe, gate, post).await else { return Departure::planned() };
    while let Some((ticket, job)) = place.start().await {
        let outcome = tokio::select! {
            outcome = endpoint.call(&job, recipe.max_payload) => outcome,
            outcome = called_off(&mut place, ticket) => outcome,
        };
        place.finish(ticket, outcome);
    }
    Departure::planned()
}

/// Waits for a reason to hang up, which is the only way that there is to stop a request.
async fn called_off(place: &mut Place<'_>, ticket: Ticket) -> Outcome {
    loop {
        for order in place.orders.drain(..) {
            match order {
                Order::Cancel(named) if named == ticket => return Outcome::Cancelled,
                Order::Abort(named) if named == ticket => return Outcome::Interrupted(Interruption::Stop),
                _ => {}
            }
        }
        tokio::select! {
            true = place.seat.orders(&mut place.orders) => {}
            request = place.post.request() => match request {
                Request::Stop => place.seat.retire(),
                Request::Kill(_) => return Outcome::Interrupted(Interruption::Stop),
                Request::Message(_) => {}
            },
        }
    }
}

impl Endpoint<'_> {
    async fn call(&self, job: &Record, max_payload: usize) -> Outcome {
        let (content_type, body) = match self.body {
            BodyFormat::Json => ("application/json", Bytes::copy_from_slice(job.payload().as_bytes())),
            BodyFormat::Form => match form::encode(job.payload()) {
                Ok(form) => ("application/x-www-form-urlencoded", form.into()),
                Err(why) => {
                    let failure = Failure::new(format!("the payload cannot be sent as a form: {why}"));
                    return Outcome::Failed(failure.into(), Retry::Never);
                }
            },
        };
        let answered = async {
            let headers =
                self.job_headers(job, &body).into_iter().chain([(CONTENT_TYPE.as_str(), content_type.into())]);
            let request = outbound::post(self.url.expose())?;
            let request = headers.fold(request, |request, (name, value)| request.header(name, value));
            let response = request.headers(self.headers.0.clone()).body(body).send().await;
            self.judge(response.map_err(outbound::explain)?, max_payload).await.map_err(outbound::explain)
        };
        answered.await.unwrap_or_else(|why| Outcome::failed(format!("the request to {} failed: {why}", self.url)))
    }

    fn job_headers(&self, job: &Record, body: &[u8]) -> Vec<(&'static str, String)> {
        let (id, escape) = (job.id.to_string(), |text: &[u8]| percent_encode(text, ESCAPED).to_string());
        let mut headers = vec![
            ("drover-job-id", escape(id.as_bytes())),
            ("drover-job-type", escape(job.kind().as_bytes())),
            ("drover-job-queue", job.queue.to_string()),
            ("drover-job-attempt", job.attempt().to_string()),
        ];
        let previous = job.body.previous().map(|previous| escape(previous.as_bytes()));
        headers
            .extend(previous.filter(|text| text.len() <= LARGEST_PREVIOUS).map(|text| ("drover-job-previous", text)));
        if let Some(key) = self.secret {
            let id = percent_encode(id.as_bytes(), ESCAPED_WHEN_SIGNED).to_string();
            headers.extend(key.headers(&id, Time::now(), body));
        }
        headers
    }
}
