use trace_format::WorldRank;
use trace_format::builder::TraceBuilder;
use trace_load::synthetic;

use super::*;

/// In each round, rank 1 waits 40 ns for a message from rank 0.
fn late_sender(rounds: u64) -> Run {
    let starts = || (0..rounds).map(|round| round * 100);
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| starts().fold(r, |r, at| r.tag(7).line(5).at(at + 50..at + 51).send(1, 8)))
        .rank(1, |r| starts().fold(r, |r, at| r.tag(7).line(9).at(at + 10..at + 52).recv(0, 8)));
    synthetic(trace)
}

/// The cells of some columns, a row to a string.
fn read(table: Table, run: &Run, filter: &Filter, batch_rows: usize, names: &[&str]) -> Vec<String> {
    let cell = |column: &Column, row: usize| match &column.values {
        _ if !column.is_valid(row) => "null".into(),
        Values::Integers(numbers) => numbers[row].to_string(),
        Values::Flags(flags) => flags.get(row).to_string(),
        Values::Texts { indices, dictionary } => dictionary.iter().nth(indices[row] as usize).unwrap().into(),
    };
    let place = |name| table.fields().iter().position(|field| field.0 == name).unwrap();
    let mut rows = Vec::new();
    let mut take = |batch: Batch| {
        assert!((1..=batch_rows).contains(&batch.rows));
        for row in 0..batch.rows {
            rows.push(
                Vec::from_iter(names.iter().map(|&name| cell(&batch.columns[place(name)], row))).join(" "),
            );
        }
        ControlFlow::Continue(())
    };
    table.stream(run, filter, batch_rows, &mut take).unwrap();
    rows
}

#[test]
fn a_message_has_both_its_ends() {
    let names =
        ["from_rank", "to_rank", "tag", "bytes", "sent_ns", "posted_ns", "received_ns", "receive_line"];
    let rows = read(Table::Messages, &late_sender(2), &Filter::default(), 10, &names);
    assert_eq!(rows, ["0 1 7 8 50 10 52 9", "0 1 7 8 150 110 152 9"]);
}

#[test]
fn a_message_goes_by_its_send_in_a_filter() {
    let of_rank = |rank| Filter { ranks: Some([WorldRank(rank)].into_iter().collect()), ..Filter::default() };
    let counts = [0, 1].map(|rank| read(Table::Messages, &late_sender(2), &of_rank(rank), 10, &[]).len());
    assert_eq!(counts, [2, 0]);
}

#[test]
fn a_wait_has_its_partner() {
    let names = ["rank", "pattern", "start_ns", "time_ns", "function", "partner_rank", "partner_function"];
    let rows = read(Table::Waits, &late_sender(1), &Filter::default(), 10, &names);
    assert_eq!(rows, ["1 late_sender 10 40 MPI_Recv 0 MPI_Send"]);
}

#[test]
fn the_size_of_batches_changes_no_row() {
    let run = late_sender(100);
    for table in [Table::Calls, Table::Messages, Table::Waits] {
        let names = Vec::from_iter(table.fields().iter().map(|field| field.0));
        let whole = read(table, &run, &Filter::default(), 1000, &names);
        assert!(whole.len() >= 100);
        for batch_rows in [1, 7, 8, 64, 65, 100] {
            assert_eq!(read(table, &run, &Filter::default(), batch_rows, &names), whole);
        }
    }
    let calls = read(Table::Calls, &run, &Filter::default(), 1000, &["function", "to_rank", "finished"]);
    assert_eq!(calls[99..101], ["MPI_Send 1 true", "MPI_Recv null true"]);
}

#[test]
fn no_batch_comes_after_a_stop() {
    let run = late_sender(100);
    for table in [Table::Calls, Table::Messages, Table::Waits] {
        let mut batches = 0;
        let mut take = |_| {
            batches += 1;
            ControlFlow::Break(())
        };
        table.stream(&run, &Filter::default(), 3, &mut take).unwrap();
        assert_eq!(batches, 1);
    }
}
