//! Cron expressions, read as Vixie cron reads them.

use std::str::FromStr;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use drover_core::limits::excerpt;
use drover_core::{Time, nearest};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;

const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";

struct Field {
    title: &'static str,
    first: u8,
    last: u8,
    names: &'static str,
}

const FIELDS: [Field; 6] = [
    Field { title: "second", first: 0, last: 59, names: "" },
    Field { title: "minute", first: 0, last: 59, names: "" },
    Field { title: "hour", first: 0, last: 23, names: "" },
    Field { title: "day of the month", first: 1, last: 31, names: "" },
    Field { title: "month", first: 1, last: 12, names: MONTHS },
    Field { title: "day of the week", first: 0, last: 7, names: WEEKDAYS },
];

/// An expression that is known to fire.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CronRule {
    /// As it was written, with single spaces.
    pub text: String,
    cron: Cron,
}

impl CronRule {
    pub fn after(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        self.cron.find_next_occurrence(&whole_second(time, zone), false).ok().map(|found| found.timestamp().into())
    }

    pub fn at_or_before(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        self.cron.find_previous_occurrence(&whole_second(time, zone), true).ok().map(|found| found.timestamp().into())
    }

    pub fn words(&self) -> String {
        let sentence = self.cron.describe().replace("At every", "Every").replace(", of ", " of ");
        sentence.trim_end_matches('.').to_owned()
    }
}

fn whole_second(time: Time, zone: &TimeZone) -> ZonedDateTime {
    Time(time.0 - time.0 % 1000).timestamp().to_zoned_datetime(zone.clone())
}

impl TryFrom<String> for CronRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for CronRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let fields = six_fields(&text.to_lowercase())?;
        let rule = Self { cron: compile(&fields).ok_or_else(|| blame(&fields))?, text };
        match rule.after(Time::now(), &TimeZone::UTC) {
            Some(_) => Ok(rule),
            None => Err(format!(
                "{} can never fire, because no date fits its day and month; for a month's last day write L",
                excerpt(&rule.text)
            )),
        }
    }
}

fn six_fields(text: &str) -> Result<[String; 6], String> {
    let text = if text.starts_with('@') { spell_out(text)? } else { text };
    let mut written: Vec<_> = text.split_whitespace().collect();
    match written.len() {
        5 => written.insert(0, "0"),
        6 => {}
        count => {
            let fix = if count > 6 { "leave out any year or command" } else { r#"write it like "30 2 * * *""# };
            return Err(format!(
                "has {count} field(s), not five (minute, hour, day, month, weekday) or six (seconds first); {fix}"
            ));
        }
    }
    Ok(std::array::from_fn(|index| FIELDS[index].shorten_names(written[index])))
}

fn spell_out(nickname: &str) -> Result<&'static str, String> {
    if let Some((_, fields)) = NICKNAMES.iter().find(|(known, _)| *known == nickname) {
        return Ok(fields);
    }
    let known = NICKNAMES.map(|(known, _)| known);
    let fix = match nearest(nickname, known) {
        _ if nickname == "@reboot" => "what starts with the node is a [process]".into(),
        _ if nickname.starts_with("@every") => r#"write an interval as every = "10s""#.into(),
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of {}", known.join(", ")),
    };
    Err(format!("{} is not a time; {fix}", excerpt(nickname)))
}

/// Vixie cron decides two things by a field's first character alone: whether a rule follows the clock through a
/// change of daylight saving, and whether both day fields must match.
fn compile(fields: &[String; 6]) -> Option<Cron> {
    let [_, minute, hour, day, _, weekday] = fields.each_ref().map(|field| field.starts_with(['*', '/']));
    let parser = CronParser::builder()
        .sloppy_ranges(true)
        .fixed_time_rule(if minute || hour { FixedTimeRule::NoWildcard } else { FixedTimeRule::All })
        .dom_and_dow((day || weekday) && fields[3] != "*" && fields[5] != "*");
    parser.build().parse(&fields.join(" ")).ok()
}

/// Finds the field at fault by trying each among wildcards.
fn blame(fields: &[String; 6]) -> String {
    let alone =
        |index: usize| std::array::from_fn(|other| if other == index { fields[index].clone() } else { "*".into() });
    let index = (0..FIELDS.len()).find(|index| compile(&alone(*index)).is_none()).unwrap_or_default();
    let (field, text) = (&FIELDS[index], &fields[index]);
    format!("{} is not a valid {}; {}", excerpt(text), field.title, field.advice(text))
}

impl Field {
    /// The parser knows names by their first three letters only.
    fn shorten_names(&self, text: &str) -> String {
        let shorten = |part: &str| {
            let word = part.trim_end_matches(|character: char| !character.is_ascii_alphabetic());
            let is_long_name = word.len() > 3 && self.names.split(' ').any(|name| name.starts_with(word));
            if is_long_name { [&part[..3], &part[word.len()..]].concat() } else { part.to_owned() }
        };
        text.split_inclusive(|character: char| !character.is_ascii_alphabetic()).map(shorten).collect()
    }

    fn value(&self, text: &str) -> Option<u8> {
        let named = self.names.split_whitespace().position(|name| name.get(..3) == Some(text));
        named.map(|index| index as u8 + self.first).or_else(|| text.parse().ok()).filter(|value| *value <= self.last)
    }

    fn advice(&self, text: &str) -> String {
        let Self { first, last, names, .. } = *self;
        let ranges = text.split([',', '/']).filter_map(|range| range.split_once('-'));
        let mut bounds = ranges.filter_map(|(from, to)| self.value(from).zip(self.value(to)));
        if let Some((from, to)) = bounds.find(|(from, to)| from > to) {
            return format!("a range cannot wrap around, so write {from}-{last},{first}-{to}");
        }
        let mut unknown = text.split(|letter: char| !letter.is_alphabetic()).filter(|word| self.value(word).is_none());
        if let Some(near) = unknown.find_map(|word| nearest(word, names.split_whitespace())) {
            return format!("did you mean `{near}`?");
        }
        let or_name = names.get(..3).map(|name| format!(" or a name such as {name}")).unwrap_or_default();
        format!("use {first} to {last}{or_name}, a list (1,5), a range (1-5), a step of 1 or more (*/2), or *")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The local times of the next ticks, without their year and seconds.
    fn ticks(rule: &str, zone: &str, from: &str, count: usize) -> Vec<String> {
        let (rule, zone) = (rule.parse::<CronRule>().unwrap(), TimeZone::get(zone).unwrap());
        let times = std::iter::successors(Some(from.parse().unwrap()), |time| rule.after(*time, &zone));
        let shown = |time: Time| time.timestamp().to_zoned_datetime(zone.clone()).strftime("%m-%d %H:%M%z").to_string();
        times.skip(1).take(count).map(shown).collect()
    }

    fn days(rule: &str) -> Vec<String> {
        ticks(rule, "UTC", "2027-01-01T00:00:00Z", 3).iter().map(|tick| tick[..5].to_owned()).collect()
    }

    #[test]
    fn days_mean_what_they_mean_in_a_crontab() {
        for (rule, expected) in [
            ("0 0 13 * fri", ["01-08", "01-13", "01-15"]),
            ("0 0 */2 * 1", ["01-11", "01-25", "02-01"]),
            ("0 0 1-7 * */7", ["01-03", "02-07", "03-07"]),
            ("0 0 1-31 * 1", ["01-02", "01-03", "01-04"]),
            ("00 00 * * 07", ["01-03", "01-10", "01-17"]),
            ("0 0 * * Saturday-SUN", ["01-02", "01-03", "01-09"]),
            ("0 0 * * tues,thurs", ["01-05", "01-07", "01-12"]),
            ("0 0 1 march-sept/3 ?", ["03-01", "06-01", "09-01"]),
            ("0 0 1/10 * *", ["01-11", "01-21", "01-31"]),
            ("0 0 L * *", ["01-31", "02-28", "03-31"]),
            ("0 0 * * monday#1", ["01-04", "02-01", "03-01"]),
            (" @Weekly\t", ["01-03", "01-10", "01-17"]),
        ] {
            assert_eq!(days(rule), expected, "{rule}");
        }
    }

    #[test]
    fn a_rule_is_fixed_unless_its_minute_or_hour_starts_with_a_star() {
        let spring = |rule| ticks(rule, "America/New_York", "2027-03-14T00:45:00-05:00", 2);
        assert_eq!(spring("30 2,14 * * *"), ["03-14 03:00-0400", "03-14 14:30-0400"]);
        assert_eq!(spring("30 0-22/2 * * *"), ["03-14 03:00-0400", "03-14 04:30-0400"]);
        assert_eq!(spring("30 */2 * * *"), ["03-14 04:30-0400", "03-14 06:30-0400"]);

        let autumn = |rule| ticks(rule, "America/New_York", "2027-11-07T00:45:00-04:00", 2);
        assert_eq!(autumn("30 1,13 * * *"), ["11-07 01:30-0400", "11-07 13:30-0500"]);
        assert_eq!(autumn("30 1-23/2 * * *"), ["11-07 01:30-0400", "11-07 03:30-0500"]);
        assert_eq!(autumn("@hourly"), ["11-07 01:00-0400", "11-07 01:00-0500"]);
    }

    #[test]
    fn looking_back_finds_the_ticks_that_looking_ahead_does() {
        for (zone, from) in [
            ("America/New_York", "2027-03-13T00:00:00Z"),
            ("America/New_York", "2027-11-06T00:00:00Z"),
            ("Australia/Lord_Howe", "2027-04-03T00:00:00Z"),
            ("America/Santiago", "2027-09-04T00:00:00Z"),
        ] {
            for text in ["30 2 * * *", "30 1 * * *", "0,30 0-3 * * *", "*/45 * * * *", "@daily"] {
                let (rule, zone) = (text.parse::<CronRule>().unwrap(), TimeZone::get(zone).unwrap());
                let mut tick = rule.after(from.parse().unwrap(), &zone).unwrap();
                for _ in 0..80 {
                    let next = rule.after(tick, &zone).unwrap();
                    for between in [tick, Time(tick.0.midpoint(next.0)), Time(next.0 - 1)] {
                        assert_eq!(rule.at_or_before(between, &zone), Some(tick), "{text} at {between}");
                        assert_eq!(rule.after(between, &zone), Some(next), "{text} at {between}");
                    }
                    tick = next;
                }
            }
        }
    }

    #[test]
    fn a_refusal_names_the_field_and_the_fix() {
        for (rule, expected) in [
            ("", "has 0 field(s)"),
            ("0 2 * * * php report.php", "leave out any year or command"),
            ("60 * * * *", r#""60" is not a valid minute; use 0 to 59"#),
            ("*/0 * * * *", "a step of 1 or more"),
            ("0 24 * * *", "not a valid hour; use 0 to 23"),
            ("0 22-2 * * *", "write 22-23,0-2"),
            ("0 0 * * fri-mon", "write 5-7,0-1"),
            ("0 0 0 * *", "not a valid day of the month"),
            ("0 0 * * mnday", "did you mean `monday`?"),
            ("0 0 * 十月 *", "or a name such as jan"),
            ("0 0 30 2 *", "can never fire"),
            ("0 0 31 4,6 *", "can never fire"),
            ("@dayly", "did you mean `@daily`?"),
            ("@reboot", "[process]"),
        ] {
            let error = rule.parse::<CronRule>().unwrap_err();
            assert!(error.contains(expected), "{rule}: {error}");
        }
    }
}
