import socket
import threading

from tests.support.sandboxes import eventually


def test_the_gateway_streams_both_ways(box):
    """Each side waits for the other's last word, so a relay that buffered would hang."""

    def answer(server):
        for _ in range(2):
            with server.accept()[0] as client:
                while word := client.recv(100):
                    client.sendall(word.upper())
                client.sendall(b"bye")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, args=[server], daemon=True).start()
        code = f"""
            import socket
            for _ in range(2):
                gateway = socket.create_connection({server.getsockname()}, timeout=30)
                for word in (b"one", b"two"):
                    gateway.sendall(word)
                    print(gateway.recv(100).decode())
                gateway.shutdown(socket.SHUT_WR)
                print(gateway.recv(100).decode())
        """
        assert box.python(code, gateway_port=server.getsockname()[1]).output.split() == ["ONE", "TWO", "bye"] * 2
    assert eventually(lambda: not any(thread.name == "sandbox-relay" for thread in threading.enumerate()))


def test_the_gateway_opens_no_other_port_and_no_other_address(box):
    with socket.create_server(("127.0.0.1", 0)) as gateway, socket.create_server(("127.0.0.1", 0)) as other_port:
        port = gateway.getsockname()[1]
        with socket.create_server(("127.0.0.2", port)) as other_host:
            attempts = [f"socket.create_connection({one.getsockname()})" for one in (gateway, other_port, other_host)]
            assert box.allowed(*attempts, gateway_port=port) == attempts[:1]
