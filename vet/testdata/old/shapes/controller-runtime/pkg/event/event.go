package event

type UpdateEvent struct{ ObjectOld, ObjectNew any }
