//! Faults that only a PostgreSQL server can cause in a read.

use crate::postgres::cluster::{Cluster, client};

#[test]
fn rows_that_are_hidden_from_the_role_fail_the_read() {
    let Some(server) = Cluster::shared() else { return };
    let world = server.world();
    world.ok("init");
    world.ok("enqueue r1");
    let sql = |statements| client(&world.db).batch_execute(statements).unwrap();
    sql("CREATE ROLE monitor LOGIN PASSWORD 'pw'; \
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO monitor; \
         ALTER TABLE agent_runs ENABLE ROW LEVEL SECURITY");
    let read = format!("stalled --db '{}'", world.db.replace("admin@", "monitor:pw@"));
    world.run(&read).exits(3).says("row-level security");
    sql("CREATE POLICY sees ON agent_runs FOR SELECT TO monitor USING (true)");
    assert_eq!(world.ok(&read)["fleet"]["claimable"], 1);
}

#[test]
fn the_server_keeps_an_oversized_cell() {
    let Some(server) = Cluster::shared() else { return };
    let world = server.world();
    world.ok("init");
    world.start("r1", "w1", "");
    let update = "UPDATE agent_runs SET current_tool = repeat('x', 1000000)";
    client(&world.db).batch_execute(update).unwrap();
    assert_eq!(world.status("r1")["current_tool"], "(1000000 bytes omitted)");
}
