from approvals.notifications.outbox import notify, send_due

__all__ = ["notify", "send_due"]
