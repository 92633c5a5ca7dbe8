//! Serves a sorted table on the port that it is given, with a thread for each connection.
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Result, Write};
use std::net::{TcpListener, TcpStream};

fn page() -> String {
    let rows: BTreeMap<_, _> = (0..500u64).map(|n| ((n * 7919 % 1009).to_string(), n)).collect();
    rows.iter().map(|(key, n)| format!("{key}: {}\n", (*n as f64).sqrt())).collect()
}

fn serve(mut stream: TcpStream) -> Result<()> {
    for line in BufReader::new(stream.try_clone()?).lines() {
        if line?.is_empty() {
            let body = page();
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all((head + &body).as_bytes())?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let port = std::env::args().nth(1).unwrap_or_default();
    for stream in TcpListener::bind(format!("127.0.0.1:{port}"))?.incoming() {
        let stream = stream?;
        std::thread::spawn(move || serve(stream));
    }
    Ok(())
}
