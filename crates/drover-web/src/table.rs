//! A router that remembers what each of its routes takes and answers, so that no route can miss the OpenAPI document.
//!
//! Who may call a route, and what it answers, are read from its handler's signature.

use axum::Router;
use axum::extract::State;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use drover_node::config::Role;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::access::{Admin, Bearer, Producer, Pusher, Reader};
use crate::reply::Reply;
use crate::{Api, ApiError};

pub(crate) const JSON: &str = "application/json";

/// Schemas are made only when the document is asked for.
pub(crate) type Describe = fn(&mut SchemaGenerator) -> Schema;

/// A media type, and the shape of what it carries.
pub(crate) type Content = (&'static str, Describe);

pub(crate) const fn content<T: JsonSchema>(media: &'static str) -> Content {
    (media, SchemaGenerator::subschema_for::<T>)
}

#[derive(Default)]
pub(crate) struct Table {
    pub router: Router<Api>,
    pub operations: Vec<Operation>,
}

pub(crate) struct Operation {
    pub method: Method,
    pub path: String,
    pub summary: String,
    pub tokens: &'static [Role],
    pub answer: Content,
    /// The body of a refusal.
    pub refusal: Content,
    pub body: Option<Content>,
    /// Objects whose fields it takes in its query or its body.
    pub options: Vec<Describe>,
    /// Whether it answers 201 when it has stored something new.
    pub creates: bool,
}

macro_rules! methods {
    ($($name:ident: $method:ident),+) => {$(
        pub fn $name<H, T: 'static, A>(&mut self, path: &str, handler: H, summary: &str) -> &mut Operation
        where
            H: Handler<T, Api> + Signature<A>,
        {
            self.unlisted(path, on(MethodFilter::$method, handler));
            self.list(Method::$method, path, summary, H::TOKENS, H::ANSWER)
        }
    )+};
}

impl Table {
    methods!(get: GET, post: POST, delete: DELETE);

    /// For another way to a route that is listed.
    pub fn unlisted(&mut self, path: &str, handler: MethodRouter<Api>) {
        self.router = std::mem::take(&mut self.router).route(path, handler);
    }

    fn list(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        tokens: &'static [Role],
        answer: Content,
    ) -> &mut Operation {
        let (path, summary, refusal) = (path.into(), summary.into(), content::<ApiError>(JSON));
        let (body, options, creates) = Default::default();
        self.operations.push_mut(Operation { method, path, summary, tokens, answer, refusal, body, options, creates })
    }
}

impl Operation {
    pub fn options<T: JsonSchema>(&mut self) -> &mut Self {
        self.options.push(T::json_schema);
        self
    }

    pub fn body<T: JsonSchema>(&mut self) -> &mut Self {
        self.body = Some(content::<T>(JSON));
        self
    }

    pub fn creates(&mut self) {
        self.creates = true;
    }
}

/// A handler's first argument.
pub(crate) trait Caller {
    /// None for a route that needs no token.
    const TOKENS: &'static [Role];
}

macro_rules! callers {
    ($($caller:ty: [$($role:ident),*]),+) => {$(
        impl Caller for $caller {
            const TOKENS: &'static [Role] = &[$(Role::$role),*];
        }
    )+};
}

callers!(
    Admin: [Admin], Reader: [Admin, Read], Producer: [Admin, Push], Pusher: [Admin, Push], Bearer: [Admin, Read, Push],
    State<Api>: []
);

impl<C: Caller> Caller for Result<C, ApiError> {
    const TOKENS: &'static [Role] = C::TOKENS;
}

/// What a handler returns.
pub(crate) trait Output {
    const CONTENT: Content;
}

impl<T: JsonSchema> Output for Reply<T> {
    const CONTENT: Content = content::<T>(JSON);
}

impl<T: Output, E> Output for Result<T, E> {
    const CONTENT: Content = T::CONTENT;
}

pub(crate) trait Signature<Arguments> {
    const TOKENS: &'static [Role];
    const ANSWER: Content;
}

macro_rules! signatures {
    ($(($($argument:ident),*)),+) => {$(
        impl<F: Fn(C, $($argument),*) -> R, R: Future<Output: Output>, C: Caller, $($argument),*>
            Signature<(C, $($argument),*)> for F
        {
            const TOKENS: &'static [Role] = C::TOKENS;
            const ANSWER: Content = R::Output::CONTENT;
        }
    )+};
}

signatures!((), (A), (A, B));
