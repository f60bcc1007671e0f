from approvals.models.notifications import Channel, Notification, NotificationAttempt
from approvals.models.people import Member, Role, Token
from approvals.models.requests import ApprovalRequest, Decision

__all__ = ["ApprovalRequest", "Channel", "Decision", "Member", "Notification", "NotificationAttempt", "Role", "Token"]
