//! The style sheets, scripts and icon, from inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

macro_rules! assets {
    ($($media:literal: [$($name:literal),+]),+ $(,)?) => {
        &[$($((concat!("/assets/", $name), $media, include_str!(concat!("../../assets/", $name)))),+),+]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "text/css; charset=utf-8": ["base.css", "parts.css"],
    "text/javascript; charset=utf-8":
        ["actions.js", "api.js", "charts.js", "dashboard.js", "dom.js", "forms.js", "live.js", "morph.js"],
    "image/svg+xml": ["icon.svg"],
};

pub(super) async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    let Some(&(_, media, text)) = ASSETS.iter().find(|(path, ..)| *path == uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let tag = format!("\"{:x}\"", hasher.finish());
    let caching = [(ETAG, tag.as_str()), (CACHE_CONTROL, "no-cache")];
    if headers.get(IF_NONE_MATCH).is_some_and(|known| known == tag.as_str()) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, [(CONTENT_TYPE, media)], text).into_response()
}
