//! One timed line of a crontab.

use std::path::Path;

use drover_supervisor::Account;

/// Words that start a command although they are no file.
const SHELL_WORDS: &str = "cd . source export exec command eval set umask ulimit if for while until case";
/// Words that say how a command is run, and little of what it does.
const WRAPPERS: &str = "sh bash php python node ruby perl env nice ionice nohup sudo flock timeout chronic exec \
                        artisan console bundle rake manage yii think";
/// Steps that only prepare for the command.
const PRELIMINARIES: &str = "cd . source export set umask test [ sleep command";

pub(super) struct Entry<'a> {
    pub rule: &'a str,
    rest: &'a str,
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        // In cronie a leading dash only keeps the run out of the system's log.
        let line = line.strip_prefix('-').unwrap_or(line);
        let fields = match line.chars().next()? {
            '@' => 1,
            '*' | '~' | '0'..='9' => 5,
            _ => return None,
        };
        let rest = (0..fields).try_fold(line, |rest, _| Some(first_word(rest)?.1))?;
        Some(Self { rule: line[..line.len() - rest.len()].trim_end(), rest })
    }

    /// Its first word, if that can be a user's name and would not do as a command.
    pub fn possible_user(&self) -> Option<&'a str> {
        let (word, rest) = first_word(self.rest)?;
        let is_name = word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
        (is_name && !is_command(word) && !rest.starts_with(['-', '>', '<', '|', '&', ';'])).then_some(word)
    }

    /// Likewise, if what follows it is a command.
    pub fn likely_user(&self) -> Option<&'a str> {
        self.possible_user().filter(|_| self.rest.split_whitespace().nth(1).is_some_and(is_command))
    }

    pub fn take_user(&mut self) -> Option<&'a str> {
        let (user, rest) = first_word(self.rest)?;
        self.rest = rest;
        Some(user)
    }

    /// The first bare `%` ends the command, and each later one is a line break in its input.
    pub fn command_and_input(&self) -> (String, Option<String>) {
        let (mut parts, mut characters) = (vec![String::new()], self.rest.chars());
        while let Some(character) = characters.next() {
            let last = parts.len() - 1;
            match (character, (character == '\\').then(|| characters.next()).flatten()) {
                ('%', _) => parts.push(String::new()),
                (_, Some('%')) => parts[last].push('%'),
                (_, escaped) => parts[last].extend(std::iter::once(character).chain(escaped)),
            }
        }
        let input = parts.split_off(1).join("\n");
        let input = (!input.is_empty()).then(|| format!("{}\n", input.strip_suffix('\n').unwrap_or(&input)));
        (parts.remove(0), input)
    }

    /// The two words that best tell what it does.
    pub fn name(&self) -> String {
        let command = self.command_and_input().0.to_lowercase();
        let steps = command.split(['&', '|', ';', '(', ')', '{', '}']).map(str::split_whitespace);
        let mut steps = steps.filter(|words| words.clone().next().is_some_and(|word| !is_among(word, PRELIMINARIES)));
        let words = steps.next().into_iter().flatten().take_while(|word| !word.contains(['<', '>', '#']));
        // A URL or a setting may hold a secret.
        let words = words.filter(|word| !word.starts_with('-') && !word.contains(['=', '@']) && !word.contains("://"));
        let stems =
            words.filter(|word| !word.ends_with(".lock")).filter_map(|word| Path::new(word).file_stem()?.to_str());
        let unversioned = |stem: &&str| stem.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.').len();
        let telling = stems.filter(|stem| unversioned(stem) > 0 && !is_among(&stem[..unversioned(stem)], WRAPPERS));
        telling.take(2).collect::<Vec<_>>().join(" ")
    }
}

pub(super) fn is_known_user(word: &str) -> bool {
    Account::find(word).is_ok()
}

fn is_command(word: &str) -> bool {
    is_among(word, SHELL_WORDS) || is_among(word, WRAPPERS) || which::which(word).is_ok()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// `None` if nothing follows it.
fn first_word(text: &str) -> Option<(&str, &str)> {
    text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_signs_are_read_as_cron_reads_them() {
        for (written, command, input) in [
            (r"date +\%F \n \\", r"date +%F \n \\", None),
            (r"mail joe%Joe,%%100\% done%", "mail joe", Some("Joe,\n\n100% done\n")),
            (r"echo \\%x", r"echo \\", Some("x\n")),
        ] {
            let entry = Entry { rule: "", rest: written };
            assert_eq!(entry.command_and_input(), (command.into(), input.map(Into::into)));
        }
    }

    #[test]
    fn a_name_tells_what_the_command_does() {
        for (written, name) in [
            ("cd /srv/shop && /usr/bin/php8.2 artisan schedule:run >> /dev/null 2>&1", "schedule:run"),
            ("test -x /usr/sbin/anacron || ( cd / && run-parts --report /etc/cron.daily )", "run-parts cron"),
            ("flock -n /tmp/b.lock nice -n 10 /opt/backup.sh full > /var/log/b.log", "backup full"),
            ("curl -s https://example.com/cron/secret", "curl"),
        ] {
            assert_eq!(Entry { rule: "", rest: written }.name(), name);
        }
    }
}
