//! What surrounds every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use drover_node::operator::{Code, Refusal};
use maud::{DOCTYPE, Markup, html};

use super::widgets::empty;
use super::{Shown, Visit};

const MENU: [(&str, &str); 8] = [
    ("Overview", "./"),
    ("Jobs", "jobs"),
    ("Failures", "failures"),
    ("Types", "types"),
    ("Batches", "batches"),
    ("Schedules", "schedules"),
    ("Sources", "sources"),
    ("Nodes", "nodes"),
];

pub(super) struct View {
    title: String,
    body: Markup,
    is_live: bool,
}

impl View {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, is_live: true }
    }

    /// A page that is not live is not fetched again and again.
    pub fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    /// It is live while what went wrong may pass.
    fn of_refusal(refusal: &Refusal) -> Self {
        let title = match refusal.code {
            Code::NotFound => "Not found",
            Code::Unavailable | Code::Full => "The store is in trouble",
            _ => "This page cannot be shown",
        };
        let advice = html! { (refusal.message) br; a href="./" { "Back to the overview" } };
        Self::new(title, html! { h1.unseen { (title) } .card { (empty(title, &advice)) } })
            .live(!refusal.is_bad_input())
    }
}

pub(super) fn respond(visit: &Visit, section: &str, shown: Shown) -> Response {
    let (status, view) = match shown {
        Ok(view) => (StatusCode::OK, view),
        Err(error) => (error.status(), View::of_refusal(&error.error)),
    };
    let name = &visit.operator.config().name;
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            a.brand href="./" { (logo()) strong { "Drover" } span { (name) } }
            nav aria-label="Sections" {
                @for (label, page) in MENU { a href=(page) aria-current=[(label == section).then_some("page")] { (label) } }
            }
            .session {
                @if !visit.is_admin { span.badge { "read only" } }
                button.quiet #live type="button" title="Stop or start live updates" hidden {}
                @if visit.proof.is_some() { button.quiet #sign-out type="button" { "Sign out" } }
            }
        }
        main #main data-live[view.is_live] { (view.body) }
        (dialog())
        output #toast {}
    };
    (status, document(&format!("{} · {name} · Drover", view.title), visit.proof.as_deref(), &body)).into_response()
}

pub(super) fn document(title: &str, proof: Option<&str>, body: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta name="drover-proof" content=(proof.unwrap_or_default());
                title { (title) }
                link rel="icon" href="assets/icon.svg";
                link rel="stylesheet" href="assets/base.css";
                link rel="stylesheet" href="assets/parts.css";
                script type="module" src="assets/dashboard.js" {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

pub(super) fn logo() -> Markup {
    html! { img.logo src="assets/icon.svg" alt=""; }
}

/// The script fills it in for each action that asks first.
fn dialog() -> Markup {
    html! {
        dialog.card aria-labelledby="dialog-title" {
            form {
                h2 #dialog-title {}
                p #dialog-text {}
                label #dialog-field { span {} input autocomplete="off"; }
                progress hidden {}
                p.refusal role="alert" {}
                .buttons {
                    button #dialog-close type="button" { "Go back" }
                    button #dialog-confirm {}
                }
            }
        }
    }
}
