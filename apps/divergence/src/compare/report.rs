//! A comparison as a page.

use sobolev_report::{Figure, Histogram, escape, join, page, table};

use super::{ColumnShare, Comparison};

const PLOTS: usize = 6;
const ROWS: usize = 8;
const SIGNIFICANT: f64 = 0.05;

impl Comparison {
    /// The result in a sentence.
    pub fn verdict(&self) -> &'static str {
        match self.p_value <= SIGNIFICANT {
            true => "The tables differ by more than chance would explain (at the 5% level).",
            false => {
                "Chance could explain the difference (at the 5% level), so the columns' shares may be noise."
            }
        }
    }

    /// A self-contained HTML page that plots the columns that differ and lists the telling rows.
    pub fn report(&self) -> String {
        let ([a, b], [first, second]) = (self.names.each_ref().map(String::as_str), self.rows);
        let mut lead = vec![
            format!("{a} has {first} rows and {b} has {second}."),
            self.verdict().to_owned(),
        ];
        lead.extend(
            self.left_out
                .iter()
                .map(|(name, reason)| format!("Left out: {name} ({reason}).")),
        );
        let top = &self.columns[..self.columns.len().min(PLOTS)];
        let figures = [
            Figure {
                label: "p-value",
                value: format!("{:.3}", self.p_value),
                note: format!("From {} permutations.", self.permutations),
            },
            Figure {
                label: "Distance",
                value: format!("{:.3}", self.value),
                note: format!("{}, on the rescaled columns.", self.metric),
            },
            Figure {
                label: "Largest share",
                value: format!("{:.0}%", 100.0 * top[0].share),
                note: top[0].name.clone(),
            },
        ];
        let plots = join(
            top,
            |ColumnShare {
                 name,
                 share,
                 column,
             }| {
                let samples = column.values.split_at(first).into();
                let histogram = match &column.levels {
                    Some(levels) => Histogram::of_categories(samples, levels),
                    None => Histogram::of_numbers(samples),
                };
                histogram.render(
                    name,
                    &format!("{:.1}% of the difference.", 100.0 * share),
                    [a, b],
                )
            },
        );
        let rows = join(
            &[(a, 0..first, -1.0), (b, first..first + second, 1.0)],
            |(name, rows, sign)| {
                let mut order: Vec<_> = rows.clone().collect();
                order.sort_by(|i, j| (sign * self.critic[*i]).total_cmp(&(sign * self.critic[*j])));
                let cell =
                    |row: usize, ColumnShare { column, .. }: &ColumnShare| match &column.levels {
                        Some(levels) => levels[column.values[row] as usize].clone(),
                        None => column.values[row].to_string(),
                    };
                let line = |row: &usize| {
                    [(row - rows.start + 1).to_string()]
                        .into_iter()
                        .chain(top.iter().map(|column| cell(*row, column)))
                        .collect()
                };
                let header = ["row".to_owned()]
                    .into_iter()
                    .chain(top.iter().map(|column| column.name.clone()))
                    .collect();
                let lines: Vec<_> = [header]
                    .into_iter()
                    .chain(order.iter().take(ROWS).map(line))
                    .collect();
                format!(
                    "<h3>Most typical of {} alone</h3>{}",
                    escape(name),
                    table(&lines)
                )
            },
        );
        let body = format!(
            "<h2>The columns that differ most</h2>\n<p>A column can also differ only in how it goes with \
             another, and then its own plot shows little.</p>\n<section class=\"charts\">{plots}</section>\n\
             <h2>The most telling rows</h2>\n<p>Where the critic is highest and lowest.</p>\n{rows}"
        );
        page("How two tables differ", &lead, &figures, &body)
    }
}
