//! A month's spend, summed from the ledger. Days and months are those of this machine's time zone.

use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use study::{Charge, Failure, Pricing, Result};
use utoipa::ToSchema;

use crate::Store;
use crate::events::timestamp;
use crate::views::parse;

/// `tokens` and `cost_usd` are sums over what is known. They are `None`, never zero, when nothing is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    /// Requests that a provider may bill. One that it turned down at the door is not among them.
    pub calls: u64,
    pub tokens: Option<u64>,
    /// An estimate.
    pub cost_usd: Option<f64>,
    /// With the most that each call of unknown size can have cost. Budgets and caps count this.
    pub at_most_usd: f64,
    /// Calls that `tokens` leaves out.
    pub uncounted_calls: u64,
    /// Calls that `cost_usd` leaves out.
    pub unpriced_calls: u64,
    /// Calls that even `at_most_usd` leaves out: those that version 0.1 made to a model with no known price.
    pub unbounded_calls: u64,
    pub assumed_calls: u64,
    pub free_calls: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct SpendGroup {
    /// A date, a provider with its model, or the id of a run or a plan. Spend outside those is under
    /// `connection-tests` and `benchmark-trials`.
    pub id: String,
    pub title: String,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MonthSpend {
    /// As in `2027-01`.
    pub month: String,
    pub total: Spend,
    pub days: Vec<SpendGroup>,
    /// A conversation that led to exactly one run counts towards that run.
    pub studies: Vec<SpendGroup>,
    pub models: Vec<SpendGroup>,
}

struct Line {
    time: Timestamp,
    log: Option<String>,
    charge: Charge,
}

impl Spend {
    fn add(&mut self, charge: &Charge) {
        self.calls += 1;
        self.at_most_usd += charge.at_most_usd.unwrap_or(0.0);
        self.unbounded_calls += u64::from(charge.at_most_usd.is_none());
        self.assumed_calls += u64::from(charge.pricing == Pricing::Assumed);
        self.free_calls += u64::from(charge.pricing == Pricing::Free);
        match charge.tokens {
            Some(tokens) => *self.tokens.get_or_insert(0) += tokens.total(),
            None => self.uncounted_calls += 1,
        }
        match charge.cost_usd {
            Some(cost) => *self.cost_usd.get_or_insert(0.0) += cost,
            None => self.unpriced_calls += 1,
        }
    }
}

impl Store {
    /// `month` is as in `2027-01`. The default is the present one.
    pub fn spend(&self, month: Option<&str>) -> Result<MonthSpend> {
        let unknown = |_| Failure::invalid_request("That is not a month.", "Write it as in 2027-01.");
        let day = month
            .map_or(Ok(ZonedDateTime::now().date()), |month| format!("{month}-01").parse::<Date>())
            .map_err(unknown)?;
        let (zone, mut total, mut spenders) = (TimeZone::system(), Spend::default(), HashMap::new());
        let [mut days, mut studies, mut models] = std::array::from_fn(|_| BTreeMap::new());
        for Line { time, log, charge } in self.lines(day, None)? {
            let add = |groups: &mut BTreeMap<String, SpendGroup>, id: &str, title: &str| {
                let new = || SpendGroup { id: id.to_owned(), title: title.to_owned(), spend: Spend::default() };
                groups.entry(id.to_owned()).or_insert_with(new).spend.add(&charge);
            };
            total.add(&charge);
            let date = zone.to_datetime(time).date().to_string();
            add(&mut days, &date, &date);
            if !spenders.contains_key(&log) {
                spenders.insert(log.clone(), self.spender(log.as_deref())?);
            }
            let (id, title) = &spenders[&log];
            add(&mut studies, id, title);
            let Charge { provider, model, .. } = &charge;
            let title = if model.is_empty() { provider.clone() } else { format!("{model} at {provider}") };
            add(&mut models, &format!("{provider}/{model}"), &title);
        }
        let [days, studies, models] = [days, studies, models].map(|groups| groups.into_values().collect());
        Ok(MonthSpend { month: day.strftime("%Y-%m").to_string(), total, days, studies, models })
    }

    /// It includes the requests that are under way.
    pub fn spent_this_month(&self, provider: &str) -> Result<Spend> {
        let mut spend = Spend::default();
        self.lines(ZonedDateTime::now().date(), Some(provider))?.iter().for_each(|line| spend.add(&line.charge));
        Ok(spend)
    }

    /// The id and the title of the group that a log's spend is shown under.
    fn spender(&self, log: Option<&str>) -> Result<(String, String)> {
        let group = |id: &str, title: &str| (id.to_owned(), title.to_owned());
        let Some(log) = log else { return Ok(group("connection-tests", "Connection tests and diagnostics")) };
        let sql = "SELECT coalesce(iif(json_array_length(state, '$.runs') > 1, id, NULL), state ->> 'run_id', id),
                          coalesce(state ->> 'request', state ->> 'objective')
                   FROM logs WHERE id = ?1 OR (id IS NULL AND state ->> 'purged' = ?1) ORDER BY id IS NULL";
        let found =
            self.database.read(|it| it.prepare_cached(sql)?.query_row([log], |row| row.try_into()).optional())?;
        // A trial's log comes here only once it has ended.
        Ok(found.unwrap_or_else(|| group("benchmark-trials", "Unfinished benchmark trials")))
    }

    fn lines(&self, in_month_of: Date, provider: Option<&str>) -> Result<Vec<Line>> {
        let bound = |months: i32| {
            let start =
                in_month_of.first_of_month().checked_add(months.months())?.to_zoned_datetime(TimeZone::system())?;
            Ok(start.timestamp().as_millisecond())
        };
        let beyond = |cause: jiff::Error| Failure::invalid_request(cause.to_string(), "Choose another month.");
        let values = (bound(0).map_err(beyond)?, bound(1).map_err(beyond)?, provider);
        let sql = "SELECT time_ms, log, charge FROM ledger
                   WHERE time_ms >= ?1 AND time_ms < ?2 AND (?3 IS NULL OR charge ->> 'provider' = ?3) ORDER BY time_ms";
        let read =
            |row: &rusqlite::Row| Ok(Line { time: timestamp(row.get(0)?)?, log: row.get(1)?, charge: parse(row, 2)? });
        self.database.read(|it| it.prepare_cached(sql)?.query_map(values, read)?.collect())
    }
}
