//! `${VAR}` and `${VAR:-default}` in the config's strings.

use std::env::VarError;

/// Looks up an environment variable.
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;

/// `$$` is a dollar. A dollar before anything else stays, so that `sh -c 'echo $HOME'` needs no escape.
pub(super) fn expand(text: &str, lookup: Lookup<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        if let Some(inside) = after.strip_prefix('{') {
            let end =
                closing_brace(inside).ok_or("has a ${ that is never closed; add the }, or write $$ for a dollar")?;
            expanded.push_str(&value_of(&inside[..end], lookup)?);
            rest = &inside[end + 1..];
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    Ok(expanded + rest)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })
}

fn value_of(reference: &str, lookup: Lookup<'_>) -> Result<String, String> {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, rest)| (name, Some(rest)));
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err("has a ${…} that is neither ${NAME} nor ${NAME:-default}; write $$ for a dollar".into());
    }
    match (lookup(name), default) {
        (Err(VarError::NotUnicode(_)), _) => Err(format!("the environment variable {name} is not UTF-8 text")),
        (Ok(value), _) if !value.is_empty() => Ok(value),
        (_, Some(default)) => expand(default, lookup),
        (Ok(empty), None) => Ok(empty),
        (Err(VarError::NotPresent), None) => {
            Err(format!("the environment variable {name} is not set; set it, or give a default: ${{{name}:-default}}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String, String> {
        expand(text, &|name| match name {
            "HOST" => Ok("db".into()),
            "EMPTY" => Ok(String::new()),
            "DOLLARS" => Ok("$${HOST}".into()),
            _ => Err(VarError::NotPresent),
        })
    }

    #[test]
    fn variables_defaults_and_dollars() {
        for (text, expected) in [
            ("${HOST}:${PORT:-6379}", "db:6379"),
            ("${EMPTY}|${EMPTY:-x}|${PORT:-}", "|x|"),
            ("${PORT:-${HOST}}", "db"),
            ("$${HOST} $HOME $$ $", "${HOST} $HOME $ $"),
            ("${DOLLARS}", "$${HOST}"),
        ] {
            assert_eq!(expanded(text).unwrap(), expected);
        }
    }

    #[test]
    fn faults_are_named() {
        assert!(expanded("${PORT}").unwrap_err().contains("PORT is not set"));
        assert!(expanded("${HOST").unwrap_err().contains("never closed"));
        assert!(expanded("${HOST-x}").unwrap_err().contains("neither"));
    }
}
